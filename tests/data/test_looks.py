"""Pictures that are no retina, and what the check says about pixels."""

import numpy as np
import pytest
from builders import cohort_of, disc, tiny_study, write_dataset
from medical_files import write_deep_png, write_dicom
from PIL import Image

from foveal.data.checks import looks
from foveal.data.checks.examine import examine
from foveal.data.checks.survey import take_survey
from foveal.data.images import read_image
from foveal.private import with_names
from foveal.progress import Reporter

SHADE = np.linspace(0.5, 1, 64)[:, None, None] * disc(64, 32, 32, 30)[..., None]
EYE = np.uint8(SHADE * [230, 120, 50])


@pytest.mark.parametrize(
    ("pixels", "flaw"),
    [
        (EYE, ""),
        (EYE * 0, looks.BLANK),
        (EYE // 16, looks.DARK),
        (np.uint8(EYE > 0) * 255, looks.DRAWN),
        (np.random.default_rng(0).integers(0, 255, EYE.shape, np.uint8), looks.NOISY),
        (EYE[..., ::-1], looks.DISCOLORED),
        (np.asarray(Image.fromarray(EYE).convert("YCbCr")), looks.DISCOLORED),
    ],
)
def test_each_flaw_is_named(pixels, flaw):
    assert looks.flaw(Image.fromarray(pixels)) == flaw


def test_real_retinas_have_no_flaw(real_data):
    for pattern in ("hrf/images/*", "oct-kermany/*/*.jpeg", "drishti-gs/Test/Images/*"):
        assert not any(looks.flaw(read_image(p)) for p in sorted(real_data.glob(pattern))[::4])


def test_the_check_states_flaws_and_assumptions(tmp_path):
    manifest = write_dataset(tmp_path, patients=4)
    write_deep_png(tmp_path / "00-0.png", np.uint16(EYE) * 16)
    Image.fromarray(EYE[..., ::-1]).save(tmp_path / "01-0.png")
    write_dicom(tmp_path / "01-1.png", EYE[..., 0], WindowCenter=120, WindowWidth=240)
    write_dicom(tmp_path / "02-0.png", EYE[::-1], "RGB", Modality="OP")
    cohort = cohort_of(tiny_study(manifest))
    said = " ".join(
        note for _, note in examine(cohort, take_survey(cohort, Reporter()), keeps_borders=True)[1]
    )
    for text in (
        "4095 is white: 00-0.png",
        "mixed up: 01-0.png",
        "window of the DICOM header: 01-1.png",
        "another kind of picture: 02-0.png",
    ):
        assert text in with_names(said)
