"""An image or a mask gives the same pixels from memory as from its file."""

import numpy as np
import pytest
from builders import disc
from medical_files import write_deep_png
from PIL import Image

from foveal import FovealError
from foveal.api.images import SavedInputs, list_images
from foveal.data.images import read_image, read_mask

COLOR = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)
DEEP = np.uint16(COLOR) * 16
SPOT, CUP = disc(32, 12, 18, 8)[:24], disc(32, 12, 18, 4)[:24]


def record_of(folder, image, mask=None, coded=()):
    saved = SavedInputs(folder / "out")
    return list_images([image], {"disc": [mask]}, None, None, saved, coded)[1][0]


def turned(orientation):
    exif = Image.Exif()
    exif[0x0112], exif[0x010E] = orientation, "Secretname"
    return exif


@pytest.mark.parametrize("orientation", [1, 2, 3, 6, 7])
@pytest.mark.parametrize("name", ["x.jpg", "x.png", "x.tif", "x.webp"])
def test_an_opened_image_and_its_mask_are_turned_as_their_files_are(tmp_path, name, orientation):
    image, mask = tmp_path / name, tmp_path / f"mask-{name}"
    Image.fromarray(COLOR).save(image, exif=turned(orientation))
    Image.fromarray(SPOT * np.uint8(255)).save(mask, exif=turned(orientation), lossless=True)
    for load in (Image.open, lambda path: Image.open(path).convert("RGB")):
        record = record_of(tmp_path, load(image), load(mask))
        assert np.array_equal(record.read(), read_image(image))
        assert np.array_equal(read_mask(record.masks["disc"]), read_mask(mask))
        assert b"Secretname" not in record.path.read_bytes() + record.masks["disc"].read_bytes()


@pytest.mark.parametrize(
    "write",
    [
        lambda path: Image.fromarray(DEEP[..., 0]).save(path, "png", exif=turned(6)),
        lambda path: Image.fromarray(DEEP[..., 0].astype(">u2")).save(path, "tiff"),
        lambda path: Image.fromarray(np.float32(DEEP[..., 0])).save(path, "tiff", exif=turned(3)),
        lambda path: Image.fromarray(DEEP[..., 0]).save(path, "tiff", tiffinfo={262: 0}),
        lambda path: write_deep_png(path, DEEP),
    ],
)
def test_an_opened_image_keeps_all_its_bits(tmp_path, write):
    write(path := tmp_path / "x")
    saved = record_of(tmp_path, Image.open(path)).path
    for scale in (None, (0, 8191)):
        assert np.array_equal(read_image(saved, None, scale), read_image(path, None, scale))


def test_a_16_bit_array_keeps_its_bits_and_a_misread_copy_is_refused(tmp_path):
    saved = record_of(tmp_path, DEEP[..., 0]).path
    assert np.array_equal(np.asarray(read_image(saved, None, (0, 4080)))[..., 0], COLOR[..., 0])
    (changed := Image.open(write_deep_png(tmp_path / "x.png", DEEP))).thumbnail((16, 16))
    with pytest.raises(FovealError, match="Pillow misreads"):
        record_of(tmp_path, changed)


def test_a_palette_mask_keeps_its_entries_and_its_colors(tmp_path):
    entries = np.uint8(SPOT) + CUP
    mask = Image.fromarray(entries)
    mask.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    path = record_of(tmp_path, COLOR, mask).masks["disc"]
    assert (read_mask(path, codes=[2]) == CUP).all()
    assert (read_mask(path, codes=["#800000", "#008000"]) == SPOT).all()
    for numbers in (entries, np.uint8(SPOT)):
        path = record_of(tmp_path, COLOR, numbers, coded=["disc"]).masks["disc"]
        assert (read_mask(path, codes=[1, 2]) == SPOT).all()


@pytest.mark.parametrize(
    "values",
    [
        SPOT * np.uint16(65535),
        SPOT[..., None] * np.uint8([255, 0, 0]),
        SPOT[..., None] * np.uint8([0, 0, 0, 255]),
    ],
)
def test_the_array_of_any_mask_file_is_that_mask(tmp_path, values):
    assert (read_mask(record_of(tmp_path, COLOR, values).masks["disc"]) == SPOT).all()
