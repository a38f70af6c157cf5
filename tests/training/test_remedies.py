"""The remedies for shortcuts that change what training sees."""

import numpy as np
import pandas as pd
import pytest
from builders import TINY_MODEL, run, tiny_study, write_dataset
from PIL import Image

from foveal.data.preprocessing import Preprocessing
from foveal.errors import FovealError
from foveal.pipeline.remedies import independent_weights


def test_the_weights_make_a_column_independent_of_the_label():
    sites, labels = pd.Series(list("nnnnsssss")), pd.Series(list("aaabbbbba"))
    table = pd.crosstab(sites, labels, independent_weights(sites, labels), aggfunc="sum")
    assert table.to_numpy() == pytest.approx(np.outer([4, 5], [4, 5]) / 9)


@pytest.mark.parametrize(
    ("remedied", "message"),
    [
        ({"remedy_for": "tiyn"}, "Did you mean 'tiny'"),
        ({"training": {"balance_within": "site"}}, "each site has training images of only one"),
        ({"training": {"balance_within": "camera"}}, "no column 'camera'"),
        ({"preprocessing": {"blank_boxes": [[0.5, 0, 0.2, 1]]}}, "left, top, right, bottom"),
    ],
)
def test_a_remedy_that_cannot_work_is_refused(tmp_path, remedied, message):
    rows = pd.read_csv(manifest := write_dataset(tmp_path / "data"))
    rows.assign(site=rows.label).to_csv(manifest, index=False)
    study = {"models": [TINY_MODEL, {"remedy_for": "tiny"} | remedied]}
    with pytest.raises(FovealError, match=message):
        run(tiny_study(manifest, **study), tmp_path / "out")


@pytest.mark.parametrize("resize", ["stretch", "letterbox"])
def test_a_models_crop_hides_the_margin_and_masks_follow(resize):
    mask = np.zeros((80, 80), np.float32)
    mask[40:60, 20:40] = 1
    pixels = np.dstack([255 * mask, 0 * mask, 0 * mask]).astype(np.uint8)
    pixels[:19, :, 2] = 255
    steps = Preprocessing(size=60, resize=resize, crop={"top": 0.25})
    picture, geometry = steps.apply(Image.fromarray(pixels))
    assert not picture[..., 2].any()
    assert np.abs(picture[..., 0] / 255 - geometry.place_mask(mask)).mean() < 0.01
