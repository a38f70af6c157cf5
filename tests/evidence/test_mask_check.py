"""Wrong masks are doubted, and right ones are not. The pictures are synthetic unless named."""

import numpy as np
import pandas as pd
import pytest
from builders import disc, run, tiny_study, write_dataset
from PIL import Image
from planted_findings import answer, study
from scipy.ndimage import gaussian_filter

from foveal.evidence.mask_check.evidence import MASK_CHECKS
from foveal.evidence.mask_check.measure import check_masks

SPOILED = {
    "shifted": lambda masks: np.roll(masks, (6, 6), (1, 2)),
    "mirrored": lambda masks: masks[:, :, ::-1],
    "another eye's": lambda masks: np.roll(masks, 1, 0),
}


def spotted(contrasts, places=None, count=16):
    rng, pictures, masks = np.random.default_rng(0), [], []
    for _ in range(count):
        spots = [disc(48, *(places or rng.integers(5, 43, 2)), 2.5) for _ in contrasts]
        plane = (
            120
            + gaussian_filter(rng.normal(0, 20, (48, 48)), 1)
            + np.dot(np.dstack(spots), contrasts)
        )
        pictures.append(np.dstack([plane] * 3).clip(0, 255).astype(np.uint8))
        masks.append(np.any(spots, axis=0))
    return pictures, np.array(masks)


@pytest.mark.parametrize("contrasts", [(40, 40), (-40, -40), (40, -40)])
def test_bright_dark_and_mixed_lesions_tell_right_masks_from_wrong_ones(contrasts):
    pictures, masks = spotted(contrasts)
    assert check_masks(pictures, masks, "lesions").verdict == "fits"
    for how, spoil in SPOILED.items():
        assert check_masks(pictures, spoil(masks), "lesions").is_doubted, how


def test_a_lesion_that_always_lies_in_the_middle_fits():
    assert check_masks(*spotted([40], (24, 24)), "hole").verdict == "fits"


def test_few_masks_and_regions_are_left_unchecked():
    pictures, masks = spotted([0])
    assert check_masks(pictures[:9], masks[:9], "lesions").verdict == "unchecked"
    assert check_masks(pictures, masks, "upper_quadrant").verdict == "unchecked"


def test_the_segmenter_checks_a_real_macula(real_data):
    from foveal.segmentation.find import find_anatomy

    files = sorted((real_data / "hrf/images").glob("*_h.jpg"))[:10]
    pictures = [np.asarray(Image.open(file).resize((192, 128))) for file in files]
    masks = np.array([find_anatomy(one, ["macula"]).masks["macula"] for one in pictures])
    assert check_masks(pictures, np.roll(masks, 2, 1), "macula").agreement == 1
    assert check_masks(pictures, np.roll(masks, 20, 1), "macula").is_doubted


def test_a_run_doubts_exchanged_masks_until_the_user_vouches_for_them(tmp_path):
    manifest = write_dataset(tmp_path / "data")
    rows = pd.read_csv(manifest)
    rows.assign(mask_blot=np.roll(rows.mask_spot, 2)).to_csv(manifest, index=False)
    for checked, expected in (([], {"blot": "doubted"}), (["blot"], {})):
        planned = tiny_study(manifest, report=False, anatomy={"checked": checked})
        found = run(planned, tmp_path / "out").table("mask_checks").set_index("structure")
        assert found.verdict.to_dict() == {"spot": "fits"} | expected


@pytest.mark.parametrize(("structure", "expected"), [("disc", "unclear"), ("macula", "yes")])
def test_doubted_masks_that_count_leave_the_answer_open(structure, expected):
    facts = study(one={})
    row = {"model": "m", "dataset": "d", "structure": structure, "n": 40, "verdict": "doubted"}
    facts.study.frames[MASK_CHECKS] = pd.DataFrame([row | {"fit": 0.5, "agreement": 0.1}])
    found = answer(facts, "anatomy")
    assert found["answer"] == expected
    assert ("mend the masks of the disc" in found["next_step"]) == (expected == "unclear")
