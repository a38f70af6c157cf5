"""What the checks ask of a data set whose files leave their scale or their masks in doubt."""

import re

import numpy as np
import pytest
from builders import cohort_of, disc, tiny_study, write_dataset
from medical_files import write_deep_png, write_dicom
from PIL import Image

from foveal.data.checks.survey import take_survey
from foveal.data.formats.base import Span
from foveal.data.pixels import scale_problems
from foveal.progress import Reporter

RAMP = np.tile(np.linspace(0, 1, 48), (48, 1))
WRITERS = {
    "gray": lambda path, values: Image.fromarray(np.uint16(values)).save(path),
    "color": lambda path, values: write_deep_png(path, np.dstack([np.uint16(values)] * 3)),
    "float": lambda path, values: Image.fromarray(np.float32(values)).save(path, "tiff"),
    "dicom": lambda path, values: write_dicom(path, np.uint16(values), bits=16),
    "signed": lambda path, values: write_dicom(path, np.int16(values), bits=16),
}


def surveyed(manifest, **settings):
    cohort = cohort_of(tiny_study(manifest, datasets=[{"source": str(manifest), **settings}]))
    return cohort, take_survey(cohort, Reporter()).problems


def with_ramps(folder, kind, ends):
    manifest = write_dataset(folder, patients=len(ends), per_patient=1)
    for number, (low, high) in enumerate(ends):
        WRITERS[kind](folder / f"{number:02}-0.png", low + RAMP * (high - low))
    return manifest


@pytest.mark.parametrize(
    ("kind", "ends", "advised"),
    [
        *((kind, [(0, 4000), (0, 4300)], [0, 8191]) for kind in WRITERS),
        ("gray", [(0, 900), (0, 1000)], [0, 1023]),
        ("dicom", [(0, 15000), (0, 16000)], [0, 16383]),
        ("float", [(0, 0.5), (0, 1.25)], [0, 1.25]),
        ("float", [(-1, 1), (-0.5, 0.5)], [-1, 1]),
        ("signed", [(-100, 3000), (0, 3000)], [-100, 3000]),
    ],
)
def test_a_scale_in_doubt_is_asked_for_and_then_holds_for_all_files(tmp_path, kind, ends, advised):
    manifest = with_ramps(tmp_path, kind, ends)
    before, (problem,) = surveyed(manifest)
    black, white = map(float, re.search(r"pixel_range = \[(.+?), (.+?)\]", problem).groups())
    assert [black, white] == advised

    cohort, problems = surveyed(manifest, pixel_range=advised)
    assert not problems and not set(cohort.images.sha256) & set(before.images.sha256)
    for record, (low, high) in zip(cohort.records, ends, strict=True):
        expected = 255 * (low + RAMP * (high - low) - black) / (white - black)
        assert np.abs(np.asarray(record.read())[..., 0] - expected).max() < 0.8


@pytest.mark.parametrize(
    ("kind", "peaks"),
    [
        ("gray", [4095, 900, 0]),
        ("color", [60000, 5000]),
        ("float", [0.9, 0.1]),
        ("dicom", [200, 9]),
    ],
)
def test_a_clear_scale_is_not_asked_for(tmp_path, kind, peaks):
    assert not surveyed(with_ramps(tmp_path, kind, [(0, peak) for peak in peaks]))[1]


def test_raw_volumes_are_not_stretched_each_in_its_own_way():
    bands = {"a.fds": (20000, 30000), "b.fds": (21000, 32000)}
    spans = {name: Span(*band, band) for name, band in bands.items()}
    assert "--pixel-range 20000 32000" in scale_problems(spans)[0]
    assert not scale_problems({"a.fds": spans["a.fds"]})


def test_masks_with_a_few_grays_are_structures_or_soft_as_the_user_says(tmp_path):
    manifest = write_dataset(tmp_path, patients=2, per_patient=1)
    steps = np.uint8(128) * disc(96, 48, 48, 40) + np.uint8(127) * disc(96, 48, 48, 20)
    for size in (77, 96):
        for path in tmp_path.glob("mask-*"):
            Image.fromarray(steps).resize((size, size), Image.Resampling.BILINEAR).save(path)
        assert "a few gray levels" in surveyed(manifest)[1][0]
        assert not surveyed(manifest, soft_masks=True)[1]
    assert not surveyed(manifest, mask_codes={"spot": [128, 255]})[1]
