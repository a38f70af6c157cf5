"""How far does another camera move the statistics in a first batch norm?

Three first layers store the statistics of one public data set under each usual normalization. They
are then compared with every data set of the same kind. The limits in
`pipeline/input_check/statistics.py` come from this. It needs FOVEAL_TEST_DATA.
"""

import os
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
from PIL import Image

from foveal.models.inputs import InputSpec, as_tensor
from foveal.pipeline.input_check.statistics import distance, moments
from foveal.pipeline.input_check.usual import choices

DATA = Path(os.environ["FOVEAL_TEST_DATA"])
WITH_MASKS = "drive", "chase-db1", "palm", "origa", "drions-db", "grape"
KINDS = [
    ["drishti-gs", "hrf", *(f"anatomy/{name}" for name in WITH_MASKS)],
    ["oct-kermany", "duke-dme"],
]
SIZE, COUNT = 96, 16


def pictures_of(name):
    files = pd.read_csv(DATA / name / "manifest.csv").image.sample(frac=1, random_state=0)[:COUNT]
    images = (Image.open(DATA / name / file).convert("RGB") for file in files)
    small = [one.resize((SIZE, SIZE), Image.Resampling.BILINEAR) for one in images]
    return as_tensor(np.stack(small), torch.device("cpu"))


@torch.no_grad()
def main():
    torch.manual_seed(0)
    layers = [
        timm.create_model("resnet18.a1_in1k", pretrained=True).conv1,
        timm.create_model("mobilenetv3_large_100.ra_in1k", pretrained=True).conv_stem,
        torch.nn.Conv2d(3, 8, 3, 2, 1),
    ]
    imagenet, others = choices(InputSpec.settle())
    usual = [one.spec.normalization for one in (imagenet, *others)]
    rows, orders = [], []
    for names in KINDS:
        pictures = [pictures_of(name) for name in names]
        for layer in layers:
            sets = [[moments(layer, one.apply(own)) for one in usual] for own in pictures]
            for trained, tested, right in product(sets, sets, range(len(usual))):
                own, *rest = (distance(one, trained[right]) for one in tested)
                rows.append({"is right": right == 0, "distance": own, "lead": min(rest) - own})
            for one in usual[:4] if names is KINDS[0] else ():
                both = one, replace(one, channels="bgr")
                sets = [[moments(layer, way.apply(own)) for way in both] for own in pictures]
                for trained, tested, right in product(sets, sets, range(2)):
                    far = [distance(seen, trained[right]) for seen in tested]
                    orders.append(far[1 - right] - far[right])
    print(f"The right order of colors leads by {min(orders):.2f} or more in {len(orders)} pairs.")
    print("ImageNet's values: their distance, and their lead over the nearest other normalization")
    print(pd.DataFrame(rows).groupby("is right").agg(["size", "min", "median", "max"]).round(2))


if __name__ == "__main__":
    main()
