"""DICOM, stacks and devices' volumes. pydicom's own samples come from other writers than ours."""

import warnings
from pathlib import Path

import cv2
import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from medical_files import write_deep_png, write_dicom, write_e2e, write_topcon, write_vol
from PIL import Image, TiffImagePlugin
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import get_decoder

from foveal import FovealError
from foveal.data.formats import open_file
from foveal.data.images import read_image, read_mask
from foveal.data.images.crop import Crop

Y, X = np.mgrid[:48, :64]
SCANS = np.uint8([20 + 2 * X + Y + 10 * frame for frame in range(3)])
COLOR = np.uint8(np.dstack([100 + 2 * X, 40 + Y, 60 - X // 2]))
SAMPLES = Path(pydicom.__file__).parent / "data/test_files"


def gray(path, frame=None):
    return np.asarray(read_image(path, frame), float)[..., 0]


@pytest.mark.parametrize(
    "syntax", [None, uid.RLELossless, uid.JPEG2000Lossless, uid.JPEGBaseline8Bit]
)
def test_photographs_and_frames_in_each_compression(tmp_path, syntax):
    loss = 4 if syntax == uid.JPEGBaseline8Bit else 0
    photograph = write_dicom(tmp_path / "IM0001", COLOR, "RGB", syntax=syntax)
    assert np.abs(np.asarray(read_image(photograph), float) - COLOR).max() <= loss
    volume = write_dicom(tmp_path / "v.DCM", SCANS, syntax=syntax)
    for frame in (1, 3):
        assert np.abs(gray(volume, frame) - SCANS[frame - 1]).max() <= loss


def test_ybr_becomes_rgb(tmp_path):
    ybr = np.asarray(Image.fromarray(COLOR).convert("YCbCr"))
    path = write_dicom(tmp_path / "x.dcm", ybr, "YBR_FULL")
    assert np.abs(np.asarray(read_image(path), float) - COLOR).max() <= 3


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_monochrome1_is_the_same_picture_as_monochrome2(tmp_path, bits):
    white = 2**bits - 1
    values = np.rint(SCANS[0] / 255 * white).astype(np.uint8 if bits == 8 else np.uint16)
    for kind, stored in (("MONOCHROME2", values), ("MONOCHROME1", white - values)):
        assert (gray(write_dicom(tmp_path / "x.dcm", stored, kind, bits)) == SCANS[0]).all()


def test_a_window_is_applied_as_pydicom_does(tmp_path):
    path = write_dicom(tmp_path / "x.dcm", SCANS[0], WindowCenter=[100, 5], WindowWidth=[80, 5])
    expected = pydicom.pixels.apply_windowing(SCANS[0], pydicom.dcmread(path))
    assert np.abs(gray(path) - expected).max() <= 0.51


@pytest.mark.parametrize(
    ("name", "twin", "loss"),
    [
        ("MR_small_jpeg_ls_lossless", "MR_small", 0),
        ("MR_small_bigendian", "MR_small", 0),
        ("SC_rgb_jpeg_gdcm", "SC_rgb_rle", 0),
        ("SC_ybr_full_422_uncompressed", "SC_rgb_rle", 3),
        ("SC_rgb_dcmtk_+eb+cy+np", "SC_rgb_rle", 6),
    ],
)
def test_other_writers_files_equal_their_plain_twins(name, twin, loss):
    a, b = (np.asarray(read_image(SAMPLES / f"{n}.dcm"), float) for n in (name, twin))
    assert a.std() > 20 and np.abs(a - b).mean() <= loss


def test_a_volume_never_gives_a_frame_unasked(tmp_path):
    first, *rest = map(Image.fromarray, SCANS)
    first.save(tmp_path / "x.tif", save_all=True, append_images=rest)
    for path in (tmp_path / "x.tif", write_dicom(tmp_path / "x.dcm", SCANS)):
        assert (gray(path, 2) == SCANS[1]).all()
        with pytest.raises(FovealError, match="has 3 frames"):
            read_image(path)
        with pytest.raises(FovealError, match="no frame 4"):
            read_image(path, 4)


def test_a_stack_of_masks_follows_the_frame_and_keeps_its_numbers(tmp_path):
    coded = np.uint8(SCANS > 100) + np.uint8(SCANS > 150)
    path = write_dicom(tmp_path / "m.dcm", coded, WindowCenter=1, WindowWidth=3)
    assert (read_mask(path, 3, codes=[2]) == (SCANS[2] > 150)).all()


@pytest.mark.parametrize(
    ("name", "write", "library", "loss"),
    [
        ("x.vol", write_vol, "eyepy", 1),
        ("x.E2E", write_e2e, "eyepy", 1),
        ("x.fda", write_topcon, "oct_converter", 0),
        ("x.fds", write_topcon, "oct_converter", None),
    ],
)
def test_devices_own_volumes(tmp_path, name, write, library, loss):
    pytest.importorskip(library)
    found = np.array([gray(write(tmp_path / name, SCANS), frame) for frame in (1, 2, 3)])
    assert np.corrcoef(found.ravel(), SCANS.ravel())[0, 1] > 0.999
    assert loss is None or np.abs(found - SCANS).max() <= loss
    assert (open_file(tmp_path / name).patient, open_file(tmp_path / name).eye) == (
        "SECRET-4711",
        "right",
    )


def test_e2e_numbers_give_the_gray_levels_of_heidelbergs_own_export(tmp_path):
    """Where six levels begin, from LibOctData's he_gray_transform.cpp.

    That export is brighter by a constant, which holds only with the mantissa in natural order.
    """
    pytest.importorskip("eyepy")
    begins = {150: 58069, 170: 59081, 190: 60089, 210: 60989, 230: 61946, 250: 62859}
    path = write_e2e(tmp_path / "x.e2e", np.uint16([[[*begins.values(), 0xFFFF]] * 2]))
    *levels, empty = gray(path)[0]
    assert np.ptp(np.subtract(levels, list(begins))) <= 2 and empty == 0
    rising = write_e2e(tmp_path / "y.e2e", np.arange(63 << 10, dtype="u2").reshape(1, 63, -1))
    assert (np.diff(gray(rising).ravel()) >= 0).all()


def test_deflated_and_mislabeled_syntaxes_equal_pydicoms_whole_reading():
    for name in ("image_dfl.dcm", "SC_rgb_jpeg.dcm"):
        with warnings.catch_warnings(action="ignore"):
            expected = np.atleast_3d(pydicom.dcmread(SAMPLES / name).pixel_array)
        assert (np.asarray(read_image(SAMPLES / name)) == expected).all()


def test_the_extra_decodes_what_it_is_advised_for():
    pytest.importorskip("gdcm")
    for syntax in (uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.HTJ2KLossless, uid.HTJ2K):
        assert get_decoder(syntax).is_available


DEEP = np.uint16(np.rint(COLOR / 255 * 4095))


@pytest.mark.parametrize("white", [255, 4095, 65535])
def test_16_bit_color_is_the_8_bit_picture_at_any_depth(tmp_path, white):
    deep = np.uint16(np.rint(COLOR / 255 * white))
    cv2.imwrite(tmp_path / "x.tif", deep[..., ::-1])
    cv2.imwrite(tmp_path / "x.ppm", deep[..., ::-1])
    write_deep_png(tmp_path / "x.png", deep)
    write_deep_png(tmp_path / "alpha.png", np.dstack([deep, np.full_like(deep[..., 0], white)]))
    write_dicom(tmp_path / "x.dcm", deep, "RGB", 16)
    for path in tmp_path.iterdir():
        assert (np.asarray(read_image(path)) == COLOR).all(), path


def test_12_bit_color_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = write_deep_png(tmp_path / "x.png", DEEP, exif.tobytes()[6:])
    assert (np.asarray(read_image(path)) == np.rot90(COLOR, -1)).all()


def test_16_bit_color_plane_by_plane_is_refused(tmp_path):
    tifffile = pytest.importorskip("tifffile")
    tifffile.imwrite(tmp_path / "x.tif", DEEP.transpose(2, 0, 1), photometric="rgb", planarconfig=2)
    with pytest.raises(FovealError, match="interleaved"):
        read_image(tmp_path / "x.tif")
    tifffile.imwrite(tmp_path / "x.tif", DEEP, photometric="rgb")
    assert (np.asarray(read_image(tmp_path / "x.tif")) == COLOR).all()


def test_a_tiffs_preview_is_no_frame(tmp_path):
    with TiffImagePlugin.AppendingTiffWriter(tmp_path / "x.tif", new=True) as file:
        for step in (1, 4):
            Image.fromarray(SCANS[0, ::step, ::step]).save(file, "tiff", tiffinfo={254: step // 4})
            file.newFrame()
    assert (gray(tmp_path / "x.tif") == SCANS[0]).all()


BLOB = np.uint8(250 * np.exp(-((X - 30) ** 2 + (Y - 20) ** 2) / 300))
TINTED = np.dstack([BLOB, BLOB // 2, BLOB // 5])
SWAPPED = {"Rows": 64, "Columns": 48}


@pytest.mark.parametrize(
    ("pixels", "syntax", "header", "cause"),
    [
        (BLOB, None, {"Rows": 32}, "describes 2,048 bytes, and there are 3,072"),
        (BLOB, None, {"Rows": 50}, "describes 3,200 bytes"),
        (BLOB, None, {"Columns": 63}, "describes 3,024 bytes"),
        (BLOB, None, SWAPPED, "swapped"),
        (BLOB, uid.RLELossless, SWAPPED, "swapped"),
        (BLOB, uid.JPEGBaseline8Bit, SWAPPED, "the pixels are 64 x 48"),
        (BLOB, uid.JPEG2000Lossless, SWAPPED, "the pixels are 64 x 48"),
        (SCANS, None, {"NumberOfFrames": 1}, "there are 9,216"),
        (SCANS, uid.JPEG2000Lossless, {"NumberOfFrames": 1}, "counts 1 frames, and there are 3"),
        (TINTED, None, {"SamplesPerPixel": 1}, "there are 9,216"),
        (TINTED, None, {"PlanarConfiguration": 1}, "PlanarConfiguration"),
        (BLOB * np.uint16(257), None, {"BitsAllocated": 8, "BitsStored": 8}, "there are 6,144"),
        (BLOB * np.uint16(257), None, {"BitsStored": 12}, "says 12 bits"),
        (BLOB * np.uint16(257), uid.JPEG2000Lossless, {"BitsStored": 12}, "says 12 bits"),
        (BLOB * np.uint16(257), None, {"PixelRepresentation": 1}, "have a sign"),
    ],
)
def test_a_header_that_disagrees_with_its_pixels_is_refused(
    tmp_path, pixels, syntax, header, cause
):
    kind = "RGB" if pixels is TINTED else "MONOCHROME2"
    path = write_dicom(tmp_path / "x.dcm", pixels, kind, 8 * pixels.itemsize, syntax)
    read_image(path, 1)
    (file := pydicom.dcmread(path)).update(header)
    file.save_as(tmp_path / "y.dcm")
    with pytest.raises(FovealError, match=f"y.dcm disagrees with its DICOM header.*{cause}"):
        read_image(tmp_path / "y.dcm", 1)


@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from([0, 3, 60]), st.booleans())
def test_a_true_header_is_never_refused(tmp_path_factory, height, width, noise, color):
    clean = (TINTED if color else BLOB)[:height, :width] * 0.7
    pixels = np.uint8(clean + np.random.default_rng(0).uniform(0, noise, clean.shape))
    path = tmp_path_factory.mktemp("true") / "x.dcm"
    write_dicom(path, pixels, "RGB" if color else "MONOCHROME2")
    assert (np.asarray(read_image(path)) == np.atleast_3d(pixels)).all()


def test_padding_and_a_few_negative_values_are_no_disagreement(tmp_path):
    assert (gray(SAMPLES / "MR_small_padded.dcm") == gray(SAMPLES / "MR_small.dcm")).all()
    signed = np.where(X < 5, -2000, np.int16(BLOB) * 100).astype(np.int16)
    assert gray(write_dicom(tmp_path / "x.dcm", signed, bits=16)).argmax() == BLOB.argmax()


def test_scrambled_pixels_name_the_cirrus(tmp_path):
    file = pydicom.dcmread(write_dicom(tmp_path / "x.dcm", BLOB, syntax=uid.JPEG2000Lossless))
    file.PixelData = encapsulate([bytes(range(200))])
    file.save_as(tmp_path / "x.dcm")
    with pytest.raises(FovealError, match="Zeiss Cirrus"):
        read_image(tmp_path / "x.dcm")


def test_too_many_frames_and_too_long_a_side_are_refused_from_the_header(tmp_path):
    Image.new("1", (30_001, 1)).save(tmp_path / "x.png")
    with pytest.raises(FovealError, match="side of over 30,000"):
        open_file(tmp_path / "x.png")
    with pytest.raises(FovealError, match="over 10,000 frames"):
        open_file(write_dicom(tmp_path / "x.dcm", SCANS, NumberOfFrames=10**9))


@pytest.mark.parametrize("name", ["MR_truncated.dcm", "rtplan.dcm"])
def test_a_damaged_file_or_one_without_pixels_is_named(name):
    with pytest.raises(FovealError, match=name):
        read_image(SAMPLES / name)


def test_over_64_megapixels_is_refused_from_the_header_alone(tmp_path):
    Image.new("1", (8001, 8000)).save(tmp_path / "x.png")
    write_dicom(tmp_path / "x.dcm", SCANS[0], Rows=8001, Columns=8000)
    for name in ("x.png", "x.dcm"):
        with pytest.raises(FovealError, match="over 64 megapixels"):
            read_image(tmp_path / name)


def test_a_crop_cuts_a_coarse_map_where_it_cuts_the_image():
    crop = Crop(top=0.25, right=0.1)
    image = crop.of_image(Image.fromarray(SCANS[0]))
    assert (np.asarray(image) == SCANS[0, 12:, :58]).all()
    heights = crop.of_array(np.float32(np.tile(np.arange(7)[:, None] + 0.5, 7)) / 7)
    assert heights[0, 0] == pytest.approx(0.25, abs=0.005)


def test_the_frames_of_a_16_bit_volume_share_one_scale(tmp_path):
    values = np.full((2, 8, 8), 2000, np.uint16)
    values[1, 0, 0] = 4096
    first, second = map(Image.fromarray, values)
    first.save(tiff := tmp_path / "v.tif", save_all=True, append_images=[second])
    for path in (tiff, write_dicom(tmp_path / "v.dcm", values, bits=16)):
        assert [read_image(path, n).getpixel((4, 4))[0] for n in (1, 2)] == [8, 8]


@pytest.mark.parametrize(("pattern", "frames"), [(2, 1), (5, 3)], ids=["circle", "star"])
def test_a_vol_file_of_any_scan_pattern_is_read(tmp_path, pattern, frames):
    pytest.importorskip("eyepy")
    path = write_vol(tmp_path / "x.vol", SCANS[:frames], pattern)
    assert np.abs(gray(path, frames) - SCANS[frames - 1]).max() <= 1


def test_a_dicom_palette_is_as_bright_in_a_dark_picture_as_in_a_light_one(tmp_path):
    table = (np.arange(256, dtype="<u2") * 257).tobytes()
    header = {}
    for color in ("Red", "Green", "Blue"):
        header[f"{color}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        header[f"{color}PaletteColorLookupTableData"] = table
    for name, entries in (("dark", SCANS[0] // 16), ("light", SCANS[0])):
        path = write_dicom(tmp_path / name, entries, "PALETTE COLOR", **header)
        assert (gray(path) == entries).all()
