import cv2
import numpy as np
import pytest
from builders import disc
from PIL import Image

from foveal import FovealError
from foveal.data.images import read_heatmap, read_image, read_mask

GRAY = np.arange(240, dtype=np.uint8).reshape(12, 20)
SPOT = disc(64, 20, 40, 12)


def saved(tmp_path, image, name="x.png", **options):
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(
        tmp_path / name, **options
    )
    return tmp_path / name


@pytest.mark.parametrize("mode", ["L", "P", "RGB", "RGBA", "CMYK"])
def test_every_mode_gives_the_same_picture(tmp_path, mode):
    path = saved(tmp_path, Image.fromarray(GRAY).convert(mode), "x.tif")
    assert (np.asarray(read_image(path)) == GRAY[..., None]).all()


@pytest.mark.parametrize("white", [4095, 65535])
def test_deep_images_are_scaled_not_clipped(tmp_path, white):
    path = saved(tmp_path, np.rint(GRAY / 255 * white).astype(np.uint16))
    assert (np.asarray(read_image(path))[..., 0] == GRAY).all()


def test_exif_rotation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = saved(tmp_path, GRAY, exif=exif)
    assert (np.asarray(read_image(path))[..., 0] == np.rot90(GRAY, -1)).all()


def test_a_truncated_file_is_named(tmp_path):
    path = saved(tmp_path, SPOT * np.uint8(200), "x.jpg")
    path.write_bytes(path.read_bytes()[:-150])
    with pytest.raises(FovealError, match=r"x\.jpg cannot be read"):
        read_image(path)


@pytest.mark.parametrize(
    "pixels",
    [SPOT, SPOT * np.uint8(1), SPOT * np.uint8(255), SPOT[..., None] * np.uint8([128, 0, 0])],
)
def test_binary_masks_on_any_scale(tmp_path, pixels):
    assert (read_mask(saved(tmp_path, pixels)) == SPOT).all()


def test_soft_masks_stay_soft(tmp_path):
    levels = np.uint8([[0, 64, 128, 191]])
    assert read_mask(saved(tmp_path, levels)) == pytest.approx(levels / 255)


def test_jpeg_ringing_is_no_structure(tmp_path):
    mask = read_mask(saved(tmp_path, SPOT * np.uint8(255), format="JPEG", quality=80))
    assert not mask[~disc(64, 20, 40, 14)].any()
    assert mask.sum() == pytest.approx(SPOT.sum(), rel=0.02)


def test_coded_masks_need_their_codes(tmp_path):
    cup = disc(64, 20, 40, 5)
    path = saved(tmp_path, SPOT * np.uint8(1) + cup)
    assert (read_mask(path, codes=[1, 2]) == SPOT).all()
    assert (read_mask(path, codes=[2]) == cup).all()
    colored = np.stack([SPOT & ~cup, cup, cup & False], axis=2) * np.uint8(255)
    for file in (path, saved(tmp_path, colored, "colored.png")):
        with pytest.raises(FovealError, match="several structures"):
            read_mask(file)
    assert (read_mask(file, codes=["#00ff00"]) == cup).all()
    assert (read_mask(file, codes=["#00ff00", "#FF0000"]) == SPOT).all()
    with pytest.raises(FovealError, match="is in color"):
        read_mask(file, codes=[255])
    with pytest.raises(FovealError, match="would miss pixels"):
        read_mask(saved(tmp_path, SPOT * np.uint8(128), format="JPEG"), codes=[128])


RIM, CUP = disc(128, 60, 50, 40), disc(128, 60, 50, 16)
SMOOTHINGS = [Image.Resampling.BILINEAR, Image.Resampling.LANCZOS]


@pytest.mark.parametrize("name", ["x.png", "x.jpg"])
@pytest.mark.parametrize("resampling", SMOOTHINGS)
def test_smoothed_colors_are_several_structures_and_one_color_is_one(tmp_path, name, resampling):
    def smoothed(rim, cup):
        colors = np.where(CUP[..., None], np.uint8(cup), RIM[..., None] * np.uint8(rim))
        return saved(tmp_path, Image.fromarray(colors).resize((96, 96), resampling), name)

    for cup in ([255, 255, 0], [0, 255, 0], [255, 255, 255]):
        with pytest.raises(FovealError, match=r"several structures.*a mask of its own"):
            read_mask(smoothed([255, 0, 0], cup))
    for color in ([255, 0, 0], [255, 128, 0], [255, 255, 255]):
        assert read_mask(smoothed(color, color)).mean() == pytest.approx(RIM.mean(), rel=0.15)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda file: None, "cannot be read as an array"),
        (lambda file: file.write(b"\x93NUMPY\x01\x00\x04\x00{((\n"), "cannot be read as an array"),
        (lambda file: np.savez(file, np.eye(3)), "is an archive.*numpy.save"),
        (lambda file: np.save(file, np.zeros((0, 0))), "has no pixels"),
        (lambda file: np.save(file, np.zeros(0)), "has the shape"),
        (lambda file: np.save(file, np.array([[{}]])), "cannot be read as an array"),
        (lambda file: np.save(file, np.eye(3) * 1j), "holds complex128"),
        (lambda file: np.save(file, np.zeros((3, 3), "f4,f4")), "Save the map as real numbers"),
        (lambda file: np.save(file, np.eye(3) * 1e300), "infinite"),
        (lambda file: np.save(file, np.zeros((2, 30_001), bool)), "which are the limits"),
    ],
)
def test_a_file_that_is_no_map_is_refused(tmp_path, write, cause):
    with (tmp_path / "x.npy").open("wb") as file:
        write(file)
    with pytest.raises(FovealError, match=cause):
        read_heatmap(tmp_path / "x.npy")


@pytest.mark.parametrize("white", [255, 4095, 65535])
def test_deep_color_in_jpeg_2000_keeps_its_brightness_and_its_highlights(tmp_path, white):
    colors = np.uint8(np.dstack([SPOT * 155 + 100, SPOT * 215 + 40, SPOT * 10]))
    deep = np.rint(colors / 255 * white).astype(np.uint16)
    lossless = [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000]
    cv2.imwrite(str(path := tmp_path / "x.jp2"), deep[..., ::-1], lossless)
    assert (np.asarray(read_image(path)) == colors).all()
    plain = saved(tmp_path, colors, "plain.jp2")
    assert (np.asarray(read_image(plain)) == colors).all()


def test_a_deep_tiff_in_which_zero_is_white_is_no_negative(tmp_path):
    path = saved(tmp_path, 65535 - GRAY * np.uint16(257), "x.tif", tiffinfo={262: 0})
    assert (np.asarray(read_image(path))[..., 0] == GRAY).all()


@pytest.mark.parametrize(
    ("name", "ground", "color"), [("x.jpg", [68, 1, 84], [253, 231, 36]), ("x.png", 40, [255] * 3)]
)
def test_a_mask_needs_a_black_ground(tmp_path, name, ground, color):
    spot = disc(256, 100, 100, 40)[..., None]
    with pytest.raises(FovealError, match="no black background"):
        read_mask(saved(tmp_path, np.uint8(np.where(spot, color, ground)), name))


@pytest.mark.parametrize("ground", ["black", "dim", "white", "photograph", "gray and alpha"])
def test_a_mask_or_a_map_may_lie_in_the_alpha_channel(tmp_path, ground):
    alpha = np.asarray(Image.fromarray(RIM * np.uint8(255)).resize((96, 96)))
    colors = {
        "black": np.zeros((96, 96, 3)),
        "dim": np.full((96, 96, 3), 10),
        "white": np.full((96, 96, 3), 255),
        "photograph": np.random.default_rng(0).integers(0, 256, (96, 96, 3)),
        "gray and alpha": np.zeros((96, 96)),
    }
    path = saved(tmp_path, np.uint8(np.dstack([colors[ground], alpha])))
    assert read_mask(path) == pytest.approx(alpha / 255)
    assert (read_heatmap(path) == alpha).all()


def test_an_alpha_channel_that_is_no_mask_is_not_taken_for_one(tmp_path):
    lit, field = SPOT * np.uint8(255), disc(64, 32, 32, 32) * np.uint8(255)
    for alpha in (np.full_like(lit, 255), field | lit):
        path = saved(tmp_path, np.dstack([lit, alpha]))
        assert (read_mask(path) == SPOT).all()
    for alpha in (255 - lit, field):
        with pytest.raises(FovealError, match="alpha channel is mostly opaque"):
            read_mask(saved(tmp_path, np.dstack([0 * lit, alpha])))


@pytest.mark.parametrize("options", [{}, {"transparency": 0}])
def test_a_mask_whose_palette_is_all_black_is_not_empty(tmp_path, options):
    mask = Image.fromarray(np.uint8(SPOT))
    mask.putpalette([0] * 6)
    assert (read_mask(saved(tmp_path, mask, **options)) == SPOT).all()


def test_a_picture_keeps_no_metadata_of_its_file(tmp_path):
    path = saved(tmp_path, GRAY, "x.jpg", comment="Secretname", icc_profile=b"Secretname")
    assert not read_image(path).info
