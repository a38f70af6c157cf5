from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from foveal.errors import FovealError
from foveal.progress import Reporter
from foveal.segmentation.network import as_batch, shipped_networks
from foveal.segmentation.train import loop, recipe, sets
from foveal.segmentation.train.lessons import Finding, Outlining, Pool, Tracing
from foveal.segmentation.train.synthetic import no_photograph, phantom


@pytest.fixture(scope="module")
def phantoms():
    rng = np.random.default_rng(31)
    return [phantom(rng) for _ in range(3)]


@pytest.mark.parametrize("name", ["finder", "outliner", "tracer"])
def test_a_lessons_targets_fit_its_own_views_and_no_others(phantoms, name):
    rng, pool = np.random.default_rng(0), Pool([(1, phantoms)])
    lesson = {
        "finder": Finding(pool, [no_photograph(rng) for _ in range(4)]),
        "outliner": Outlining(pool),
        "tracer": Tracing(pool),
    }[name]
    views, targets = zip(*(lesson.draw(rng) for _ in range(12)), strict=True)
    targets = [torch.from_numpy(np.stack(part)) for part in zip(*targets, strict=True)]
    with torch.no_grad():
        maps = shipped_networks()[name](as_batch(views))
    assert lesson.loss(maps, targets) < 0.6 * lesson.loss(maps.roll(1, 0), targets)


def test_the_recipe_trains_every_stage_and_resumes(phantoms, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "BATCH", 2)
    monkeypatch.setattr(recipe, "BATCH", 2)
    centered = replace(phantoms[1], source="idrid", outline=None, disc=phantoms[1].circle[0])
    examples = [replace(phantoms[0], source="hrf"), centered]
    made = recipe.Recipe(examples, tmp_path, Reporter(), share=0).networks()
    assert len(list(tmp_path.iterdir())) == sum(map(len, recipe.STEPS.values()))
    monkeypatch.delattr(recipe, "fit")
    again = recipe.Recipe([], tmp_path, Reporter()).networks()
    assert set(again) == set(shipped_networks())
    assert all(made[name].head.weight.equal(again[name].head.weight) for name in made)


def test_a_test_image_is_left_out_by_its_content_whatever_its_size_and_name(phantoms):
    copy = replace(phantoms[1], picture=cv2.resize(phantoms[1].picture, (500, 500)), name="other")
    assert sets._without(phantoms, [copy]) == [phantoms[0], phantoms[2]]


def test_a_missing_set_is_named(tmp_path):
    with pytest.raises(FovealError, match=r"manifest\.csv is missing"):
        sets.read_sets(tmp_path)
