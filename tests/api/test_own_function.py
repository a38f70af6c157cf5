"""Masks follow the user's preprocessing function, or it is refused. The images are phantoms."""

import cv2
import numpy as np
import pytest
import torch
from builders import small_cnn
from PIL import Image, ImageOps
from torchvision import transforms

import foveal
from foveal import FovealError
from foveal.data.phantoms.fundus import draw_fundus
from foveal.data.tracing import traced

pytestmark = pytest.mark.usefixtures("without_figures")
QUICK = {"trust": {"sample": 0}, "bootstrap_draws": 100, "heatmaps": {"controls": []}}
QUICK["anatomy"] = {"find": False}


@pytest.fixture(scope="module")
def eyes():
    """Each on a wider black ground, at a place of its own."""
    rng, found = np.random.default_rng(0), []
    for left in (10, 45, 70, 30):
        eye = draw_fundus(rng, glaucoma=left > 30, eye="left", size=240)
        pads = (0, 0), (left, 80 - left)
        found.append(
            (Image.fromarray(np.pad(eye.image, (*pads, (0, 0)))), np.pad(eye.masks["disc"], pads))
        )
    return found


def field(image):
    return image.convert("L").point(lambda level: 255 * (level > 12)).getbbox()


def equalized(image):
    green = cv2.createCLAHE(3, (8, 8)).apply(np.asarray(image)[..., 1])
    return Image.fromarray(green).convert("RGB")


def graham(image):
    pixels = np.asarray(image)
    return Image.fromarray(cv2.addWeighted(pixels, 4, cv2.GaussianBlur(pixels, (0, 0), 4), -4, 128))


#: Each takes the image to change, and the image that decides where to crop.
MOVES = {
    "stretch": lambda x, _: x.resize((128, 128)),
    "letterbox": lambda x, _: ImageOps.pad(x, (128, 128)),
    "pad at one side": lambda x, _: ImageOps.pad(x, (128, 128), centering=(0, 0)),
    "center crop": lambda x, _: transforms.CenterCrop(128)(transforms.Resize(146)(x)),
    "crop to the field": lambda x, image: x.crop(field(image)).resize((128, 128)),
    "wide stretch": lambda x, _: x.resize((256, 96)),
    "tall letterbox": lambda x, _: ImageOps.pad(x, (128, 192)),
    "wide center crop": lambda x, _: transforms.CenterCrop((96, 176))(transforms.Resize(146)(x)),
}


@pytest.mark.parametrize("recolor", [lambda image: image, equalized, graham])
@pytest.mark.parametrize("move", MOVES.values(), ids=MOVES)
def test_a_mask_lands_where_the_function_itself_would_put_it(move, recolor, eyes):
    def run(image):
        return np.asarray(recolor(move(image, image)), np.float32)

    for image, mask in eyes:
        placed = traced(image, run(image), run).place_mask(mask / np.float32(255))
        expected = np.asarray(move(Image.fromarray(mask), image)) / 255
        centers = [np.argwhere(one > 0.5).mean(axis=0) for one in (placed, expected)]
        assert centers[0] == pytest.approx(centers[1], abs=1)
        assert placed.sum() == pytest.approx(expected.sum(), rel=0.05)


@pytest.mark.parametrize(
    "change",
    [
        ImageOps.mirror,
        ImageOps.flip,
        lambda x: x.rotate(180),
        lambda x: x.rotate(8),
        lambda x: x.crop((0, 0, 60, 60)),
    ],
)
def test_flips_turns_and_a_corner_are_not_followed(change, eyes):
    def run(image):
        return np.asarray(change(image).resize((128, 128)), np.float32)

    assert [traced(image, run(image), run) for image, _ in eyes] == [None] * len(eyes)


def audited(eyes, function, out, *, masks=True, **options):
    images, discs = zip(*eyes, strict=True)
    given = {"masks": {"disc": discs} if masks else None, "methods": "grad-cam", "settings": QUICK}
    return foveal.audit(small_cnn(2), images, preprocess=function, out=out, **given | options)


def standardized(image):
    pixels = transforms.ToTensor()(image.resize((64, 64)))
    return (pixels - pixels.mean()) / pixels.std()


USUAL = [transforms.Resize(72), transforms.CenterCrop(64), transforms.ToTensor()]
USUAL.append(transforms.Normalize([0.4, 0.3, 0.2], [0.3, 0.2, 0.1]))
MIRRORED = transforms.Compose([ImageOps.mirror, *USUAL])


@pytest.mark.parametrize(
    ("function", "masks", "tolerance", "said"),
    [
        (transforms.Compose(USUAL), True, 1e-5, "the mean (0.4, 0.3, 0.2)"),
        (transforms.Compose(USUAL[::2]), True, 1e-5, "the mean (0, 0, 0)"),
        (standardized, True, 2e-3, "rounded to 256 levels"),
        (MIRRORED, False, 1e-5, "stood in for the original"),
    ],
)
def test_the_model_sees_what_the_function_returns(function, masks, tolerance, said, eyes, tmp_path):
    audit = audited(eyes, function, tmp_path, masks=masks)
    expected = small_cnn(2)(torch.stack([function(image) for image, _ in eyes])).softmax(dim=1)
    assert audit.tables["predictions"].p_0.tolist() == pytest.approx(
        expected[:, 0].tolist(), abs=tolerance
    )
    assert said in " ".join(audit.tables["assumptions"].sentence)


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (MIRRORED, {}, "no mask can follow"),
        (transforms.Compose([transforms.RandomHorizontalFlip(), *USUAL]), {}, "each time"),
        (lambda image: np.zeros((4, 64, 64)), {}, "one or three colors"),
        (transforms.Compose(USUAL[::2]), {"size": 72}, "returns 72 x 96 pixels"),
        (transforms.Compose(USUAL[:3]), {"mean": 0.5}, "do not fit the mean"),
        (lambda image: image.shape, {}, "failed on a PIL image"),
    ],
)
def test_a_function_that_cannot_be_followed_is_refused(function, options, message, eyes, tmp_path):
    with pytest.raises(FovealError, match=message):
        audited(eyes, function, tmp_path, **options)


class Stretch(torch.nn.Module):
    """A steep curve, under which 256 even levels lose all but the brightest pixels."""

    def forward(self, pixels):
        return (12 * pixels).exp()


class Undo(torch.nn.Module):
    def forward(self, pixels):
        return pixels.log()


def test_rounding_that_moves_the_outputs_is_refused_and_the_remedy_works(eyes, tmp_path):
    plain, model = transforms.Compose(USUAL[:3]), torch.nn.Sequential(Undo(), small_cnn(2))
    images, steep = [image for image, _ in eyes], transforms.Compose([plain, Stretch()])
    given = {"methods": "grad-cam", "settings": QUICK}
    with pytest.raises(FovealError, match=r"too much.*into the model's forward"):
        foveal.audit(model, images, preprocess=steep, out=tmp_path / "a", **given)
    whole = torch.nn.Sequential(Stretch(), model)
    audit = foveal.audit(whole, images, preprocess=plain, out=tmp_path / "b", **given)
    expected = model(torch.stack([steep(image) for image in images])).softmax(dim=1)[:, 0]
    assert audit.tables["predictions"].p_0.tolist() == pytest.approx(expected.tolist(), abs=1e-5)
