import numpy as np
import pandas as pd
import pytest
from builders import disc, run, tiny_study, write_dataset
from PIL import Image
from scipy.stats import rankdata
from sklearn.metrics import roc_auc_score

from foveal.errors import FovealError
from foveal.evidence.localization.measure import Lesions, RankedMap

EVERYWHERE = np.ones((64, 64), bool)


def measured(heatmap, coverage, valid=EVERYWHERE):
    return Lesions(coverage, valid, 0.05).found_by(RankedMap(heatmap, valid, 0.05))


@pytest.mark.parametrize("seed", range(4))
def test_the_pixel_auroc_equals_scikit_learns_with_ties_and_partly_covered_pixels(seed):
    rng = np.random.default_rng(seed)
    heatmap, valid = rng.integers(0, 9, (64, 64)) / 8, disc(64, 32, 32, 28)
    coverage = rng.random((64, 64)) * (rng.random((64, 64)) < 0.1 * heatmap)
    shares, scores = coverage[valid], heatmap[valid]
    expected = roc_auc_score(
        np.repeat([1, 0], len(shares)), np.tile(scores, 2), sample_weight=[*shares, *1 - shares]
    )
    assert measured(heatmap, coverage, valid)["auroc"] == pytest.approx(expected)


def test_ranks_equal_scipys_for_both_signs_both_zeros_and_neighboring_numbers():
    rng = np.random.default_rng(0)
    some = np.float32([0.0, -0.0, 1e-45, -1e-45, 1, 1 + 2**-23, -1, *rng.normal(size=999)])
    heatmap = rng.choice(some, (64, 64))
    assert np.array_equal(RankedMap(heatmap, EVERYWHERE, 0.05).ranks, rankdata(heatmap) - 0.5)


@pytest.mark.parametrize(("column", "hit"), [(10, 1), (14, 1), (15, 0)])
def test_a_peak_hits_within_the_distance_and_the_focus_touches_one_lesion_of_three(column, hit):
    lesions = disc(64, 10, 10, 1) | disc(64, 50, 10, 1) | disc(64, 50, 50, 1)
    rows, columns = np.mgrid[:64, :64]
    found = measured(-np.hypot(rows - 10, columns - column), lesions.astype(float))
    assert (found["hit_rate"], found["lesion_recall"]) == pytest.approx((hit, 1 / 3))


def test_a_constant_map_gets_chance():
    found = measured(np.zeros((64, 64)), disc(64, 30, 30, 0).astype(float))
    near = disc(64, 30, 30, 3.2).mean()
    assert found == pytest.approx({"hit_rate": near, "auroc": 0.5, "lesion_recall": 0.05})


def test_what_lies_outside_the_valid_area_does_not_count():
    valid, lesion = disc(64, 32, 32, 20), disc(64, 32, 32, 2)
    found = measured(lesion + 5.0 * ~valid, (lesion | disc(64, 2, 2, 1)).astype(float), valid)
    assert found == pytest.approx({"hit_rate": 1, "auroc": 1, "lesion_recall": 1})


@pytest.fixture(scope="module")
def lesions(tmp_path_factory):
    """Beside its spot, an image has a hair in a mask ten times its size, `none`, or no cell."""
    manifest = write_dataset(tmp_path_factory.mktemp("lesions"))
    hair = np.zeros((480, 480), bool)
    hair[5, 40:440] = True
    Image.fromarray(hair).save(manifest.parent / "hair.png")
    table = pd.read_csv(manifest).assign(mask_hair=["hair.png"] * 12 + ["None"] * 8 + [""] * 4)
    table.to_csv(manifest, index=False)
    anatomy = {"join": {"both": ["spot", "hair"]}, "valid_area": "frame"}
    trust = {"sample": 2, "known_answer": False, "swaps": 0}
    study = tiny_study(manifest, anatomy=anatomy, trust=trust, signs={"patients": 0})
    return manifest, run(study, manifest.parent / "out")


def test_a_joined_structure_is_hidden_and_only_its_parts_are_checked(lesions):
    rows = lesions[1].table("occlusion").set_index("structure")
    assert set(rows.index) == {"both", "hair", "spot"} and rows.n["both"] >= 10
    assert set(lesions[1].table("mask_checks").structure) == {"hair", "spot"}


def test_a_joined_structure_counts_an_absent_part_but_not_an_unannotated_one(lesions):
    rows = lesions[1].table("localization", method="brightness", measure="hit_rate")
    assert rows.set_index("structure").n.to_dict() == {"both": 20, "hair": 12, "spot": 24}
    assert rows.set_index("structure").value.to_dict() == pytest.approx(
        {"both": 1, "hair": 0, "spot": 1}, abs=0.1
    )


def test_a_hair_keeps_its_area_and_every_ratio_has_its_ceiling(lesions):
    rows = lesions[1].table("alignment", structure="hair", method="grad-cam")
    area = 400 / 480**2
    assert rows.ceiling.tolist() == pytest.approx([area / 0.05] * len(rows), rel=0.05)


def test_no_method_beats_the_control_that_sees_the_bright_spot(lesions):
    rows = lesions[1].table("localization", structure="spot", measure="auroc", kind="method")
    assert all("brightness" in cell for cell in rows.unbeaten_controls)


def test_a_join_of_an_unknown_structure_is_refused(lesions, tmp_path):
    with pytest.raises(FovealError, match="no image has a mask of 'hairs'"):
        run(tiny_study(lesions[0], anatomy={"join": {"all": ["spot", "hairs"]}}), tmp_path)
