"""Every reader and answer that is left out is stated. The decisions are synthetic."""

import pandas as pd
import pytest
from reader_studies import answer, create
from simulated_readers import decisions

from foveal.rating.database import Database
from foveal.rating.decisions.analyze import analyze
from foveal.rating.decisions.long_table import checked_answers, read_answers
from foveal.rating.decisions.report.methods import design_sentences
from foveal.rating.decisions.report.page import cards
from foveal.rating.decisions.settings import DecisionSettings
from foveal.rating.decisions.study import DecisionStudy
from foveal.rating.decisions.tables import ARMS, COMPARISONS, PERFORMANCE


def analyzed(frame):
    return analyze(DecisionStudy.of(checked_answers(frame), DecisionSettings()))


def numbered(frame):
    return frame.case.str.removesuffix(".png").astype(int)


@pytest.mark.parametrize("without", [[], ["design"]])
def test_readers_who_stop_are_in_the_methods_text(without):
    frame = decisions(8, 60).drop(columns=without)
    last = frame.rater.map({"r0": 20, "r1": 3}).fillna(60)
    text = " ".join(design_sentences(analyzed(frame[numbered(frame) < last])))
    assert "Of 8 readers in all, the analysis left out 1 who gave under 5 answers" in text
    assert "(9 in all)" in text and "kept 1 reader who did not answer every page" in text
    assert "used 1,140 answers" in text and "120 were missing" in text


def test_readers_with_their_own_cases_lack_nothing_and_a_reader_of_one_arm_lacks_two():
    frame = decisions(8, 60).drop(columns="design")
    blocks = frame[(numbered(frame) < 30) == (frame.rater < "r4")]
    assert not analyzed(blocks).table(ARMS).n_missing.any()
    stopped = blocks.query("rater != 'r0' or arm == 'unaided'")
    assert analyzed(stopped).table(ARMS).n_missing.tolist() == [0, 30, 30]


def test_a_study_folder_knows_who_never_began_and_what_nobody_reached(tmp_path):
    study = create(tmp_path, "decide", "--positive", "CNV", "--cases", 6)
    with Database(study) as database:
        for item in database.items_of(0)[:12]:
            database.save(0, database.phase.answer_type(**answer(item, [0, 3])))
    found = analyze(DecisionStudy.of(read_answers(study), DecisionSettings()))
    text = " ".join(design_sentences(found))
    assert "Of 2 readers in all, the analysis left out 1 who gave no answer" in text
    assert "Of 6 cases in all, 2 had no usable answer" in text and "6 were missing" in text


def test_an_arm_has_one_value_although_a_reader_lacks_another_arm():
    frame = decisions().query("rater != 'r0' or arm != 'advice-and-map'")
    found, rest = analyzed(frame), frame.query("rater != 'r0'")
    means = found.table(PERFORMANCE).set_index(["measure", "arm"]).value
    tally = (rest.decision == rest.truth).groupby(rest.arm).mean()
    assert dict(means["accuracy"]) == pytest.approx(dict(tally))
    for row in found.table(COMPARISONS).itertuples():
        assert (row.value_a, row.value_b) == pytest.approx(
            means[row.measure][[row.arm_a, row.arm_b]].tolist()
        )
    for card in cards(found):
        bars = {bar.label: f"{100 * bar.value:.1f}%" for bar in card.bars.rows}
        assert bars["advice"] in card.certainty
    assert "left out 1 reader without a value in every arm" in " ".join(design_sentences(found))


def test_an_arm_that_few_readers_had_costs_the_other_arms_none_and_gets_no_rival_bars():
    found = analyzed(decisions(8).query("rater < 'r3' or arm != 'advice-and-map'"))
    assert found.table(COMPARISONS, measure="accuracy").n_raters.tolist() == [8, 3, 3]
    assert pd.isna([card.bars for card in cards(found)]).all()
