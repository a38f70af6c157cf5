"""Time the drawing of each sign against its passes of ResNet-18, or make contact sheets.

python benchmarks/signs.py DATA
python benchmarks/signs.py IMAGE... --sheets NEW_FOLDER

The target is a ratio under 1 and at most 12 passes a sign.
Drawing includes the shams, the model's preprocessing and all that a picture's signs share, as if
the sign were the only one. It leaves out decoding the file and its masks.
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np
import timm
import torch
from PIL import Image, ImageOps
from timing import describe_machine

from foveal.data import valid_area
from foveal.data.images import read_image
from foveal.data.patches import Preparer
from foveal.data.preprocessing import Preprocessing
from foveal.edits.edit import Unfit
from foveal.edits.original import original_picture
from foveal.edits.signs.built_in import BUILT_IN
from foveal.edits.signs.common_shams import CommonShams
from foveal.segmentation.find import find_anatomy

PICTURES = (
    "full-size/01_h.jpg",
    "drishti-gs/Test/Images/drishtiGS_001.png",
    "duke-dme/images/000.jpg",
)
STEPS, TILE, ACROSS = Preprocessing(), 512, 5


def opened(path):
    """Return the image and its automatic masks."""
    image = read_image(path)
    return image, find_anatomy(np.asarray(image), ("disc", "macula", "retina")).masks


def best_time(work, *arguments):
    times = []
    for _ in range(3):
        started = time.process_time()
        result = work(*arguments)
        times.append(time.process_time() - started)
    return min(times), result


def with_lesions(image, masks):
    """Let the drawn lesions stand for real ones, so that their removal can be timed."""
    picture = original_picture(0, np.asarray(image), masks)
    for sign in BUILT_IN:
        if sign.kind == picture.kind and any(one.reverses == sign.name for one in BUILT_IN):
            change = cv2.absdiff(sign.apply(picture), picture.pixels).max(axis=2)
            masks = masks | {sign.name: change > (12 if sign.kind == "photograph" else 70)}
    return masks


def draw(signs, image, pixels, masks, own, geometry, valid):
    picture = original_picture(0, pixels, masks)
    preparer = Preparer(image, pixels, STEPS, geometry)
    drawn, common = {}, CommonShams(own, valid)
    for sign in signs:
        drawn |= {version: preparer.picture(new) for version, new in sign.versions(picture)}
        drawn |= dict(common.of(sign, drawn))
    return drawn.values()


def time_signs(data):
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    describe_machine()
    network = timm.create_model("resnet18").eval().to(memory_format=torch.channels_last)
    images = torch.zeros(12, 3, *STEPS.shape).to(memory_format=torch.channels_last)
    one_pass = best_time(torch.no_grad()(network), images)[0] / len(images)
    print(f"A pass takes {1000 * one_pass:.0f} ms.")
    for name in PICTURES:
        image, masks = opened(data / name)
        masks, (own, geometry) = with_lesions(image, masks), STEPS.apply(image)
        given = image, np.asarray(image), masks, own, geometry
        valid = valid_area.estimate(image, geometry, "auto")[1]
        fitting = [one for one in BUILT_IN if set(one.needs) <= set(masks)]
        for title, signs in {**{one.name: [one] for one in fitting}, "together": fitting}.items():
            seconds, drawn = best_time(draw, signs, *given, valid)
            passes = len({one.tobytes() for one in drawn if not np.array_equal(one, own)})
            print(
                f"{image.width:5} px {title:17} {passes:2} passes, {1000 * seconds:4.0f} ms, "
                f"ratio {seconds / (passes * one_pass):.2f}"
            )


def make_sheets(paths, folder):
    folder.mkdir(parents=True)
    tiles = {sign.name: [] for sign in BUILT_IN}
    for path in paths:
        image, masks = opened(path)
        picture = original_picture(0, np.asarray(image), masks)
        for sign in (one for one in BUILT_IN if set(one.needs) <= set(masks)):
            try:
                drawn = Image.fromarray(sign.apply(picture))
                tiles[sign.name].append(np.asarray(ImageOps.pad(drawn, (TILE, TILE))))
            except Unfit as reason:
                print(f"{path}, {sign.name}: {reason}")
    for name, own in tiles.items():
        if own:
            own += [0 * own[0]] * (-len(own) % ACROSS)
            rows = [np.hstack(own[i : i + ACROSS]) for i in range(0, len(own), ACROSS)]
            Image.fromarray(np.vstack(rows)).save(folder / f"synthetic-{name}.png")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("paths", nargs="+", type=Path)
parser.add_argument("--sheets", type=Path)
options = parser.parse_args()
if options.sheets:
    make_sheets(options.paths, options.sheets)
else:
    time_signs(options.paths[0])
