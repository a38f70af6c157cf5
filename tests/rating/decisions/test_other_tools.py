"""What Foveal exports for other tools reads back. The decisions are synthetic."""

import pandas as pd
import pytest
from simulated_readers import decisions

import foveal
from foveal.rating.decisions.analyze import analyze
from foveal.rating.decisions.formats import export_for
from foveal.rating.decisions.long_table import holds_decisions, read_answers
from foveal.rating.decisions.settings import DecisionSettings
from foveal.rating.decisions.study import DecisionStudy
from foveal.rating.decisions.tables import COMPARISONS


@pytest.mark.parametrize("without", [[], ["score"]])
@pytest.mark.parametrize(
    ("tool", "name", "lacks"),
    [("mrmcaov", "d.csv", []), ("imrmc", "d.imrmc", ["advice"]), ("imrmc", "d.csv", ["advice"])],
)
def test_an_export_gives_the_same_tests(tool, name, lacks, without, tmp_path):
    frame = decisions(4, 30, trust=(0.5, 0.3)).drop(columns=without, index=[3, 200])
    export_for(tool, frame, out := tmp_path / name)
    study = DecisionStudy.read(out, DecisionSettings())
    expected = foveal.analyze_decisions(frame.drop(columns=lacks)).tables["comparisons"]
    pd.testing.assert_frame_equal(analyze(study).table(COMPARISONS), expected)
    assert holds_decisions(out) and study.is_synthetic


def test_mrmcaovs_five_columns_give_van_dykes_published_test(real_data):
    frame = pd.read_csv(real_data / "statistics/van_dyke_1993.csv")
    frame = frame.rename(columns={"rater": "reader", "arm": "treatment", "score": "rating"})
    found = foveal.analyze_decisions(frame[["reader", "treatment", "case", "truth", "rating"]])
    assert found.tables["comparisons"].p.item() == pytest.approx(0.051666, abs=1e-6)


def test_another_tools_imrmc_file_has_scores_and_no_decisions(tmp_path):
    text = "Mine\r\nBEGIN DATA:\r\n-1, 7, 0, 1\r\n-1,8,0,0\r\n1,7,A,0.9\r\n\r\n1,8,A,0.2\r\n"
    (path := tmp_path / "d.imrmc").write_text(text)
    rows = read_answers(path)[["case", "truth", "score", "decision"]].to_numpy().tolist()
    assert rows == [["7", "1", 0.9, ""], ["8", "0", 0.2, ""]]
    path.write_text(text + "1,9,A\n")
    with pytest.raises(foveal.FovealError, match="row 8: give reader"):
        read_answers(path)
