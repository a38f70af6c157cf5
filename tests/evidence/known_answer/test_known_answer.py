import re

import architectures
import numpy as np
import pandas as pd
import pytest
import timm
import torch
from builders import TINY, TINY_MODEL, cohort_of, disc, run, tiny_study, write_dataset
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from foveal.evidence.focus.rule import FocusRule
from foveal.evidence.known_answer.evidence import KnownAnswer, covering_pairs
from foveal.evidence.known_answer.marks import Strength, contrasting, planted
from foveal.evidence.known_answer.measure import divide, examined, scored, with_known_answer
from foveal.evidence.known_answer.twins import Twin
from foveal.evidence.margin.ruled_out import wrong_mark
from foveal.evidence.probe_sample import IMAGE_CONTROLS
from foveal.models.adapters import as_model
from foveal.pipeline.plan import make_plans

BAND = np.abs(np.arange(224) - 100)[:, None].repeat(224, axis=1) < 20


def marked(seed, gray=100, valid=BAND):
    picture = np.full((*valid.shape, 3), gray, np.uint8)
    return planted(picture, valid, Strength(12, 90), np.random.default_rng(seed))


@given(st.integers(0, 999), st.integers(0, 255), st.sampled_from(["fundus", "oct"]))
def test_the_marks_are_alike_apart_and_inside_the_valid_area(seed, gray, kind):
    valid = BAND if kind == "oct" else disc(224, 112, 112, 100)
    image = marked(seed, gray, valid)
    assert image.masks[0].sum() == image.masks[1].sum() and valid[image.masks.any(axis=0)].all()
    assert np.linalg.norm(image.centers[0] - image.centers[1]) >= 0.3 * 224
    assert (image.picture[~image.masks.any(axis=0)] == gray).all()
    for mask in image.masks:
        assert image.picture[mask].std() == pytest.approx(90 / np.sqrt(2), rel=0.05)


@pytest.mark.parametrize("valid", [np.zeros((32, 32), bool), np.eye(64, dtype=bool)])
def test_marks_find_room_where_the_valid_area_has_none(valid):
    masks = marked(0, valid=valid).masks
    assert masks.any(axis=(1, 2)).all() and not masks.all(axis=0).any()


def test_the_measures_on_planted_maps():
    image = marked(0)
    first, second = image.masks.astype(np.float32)
    maps = [first, second, first + second / 2, 0 * first]
    found = pd.DataFrame(scored(maps, [image] * 4, 0, FocusRule()))
    assert found.right.tolist() == [1, 0, 1, 0.5] and found.false_alarm.tolist() == [0, 1, 1, 0]
    apart = np.linalg.norm(image.centers[0] - image.centers[1])
    # The whole mark is the peak, and a disc's pixels lie 2/3 of its radius from its center.
    assert (224 * found.distance[:2]).tolist() == pytest.approx([8, apart], abs=0.6)


def test_no_patient_is_both_learned_from_and_held_out():
    images = pd.DataFrame({"group": np.arange(300) // 3}, index=np.arange(300) * 2)
    learned, held_out = divide(images, np.random.default_rng(0))
    assert images.group[held_out].nunique() == len(held_out) == 32 and len(learned) == 300 - 96
    assert not set(images.group[learned]) & set(images.group[held_out])


@pytest.mark.parametrize("name", ["timm/resnet", "timm/deit-distilled", "transformers/swin"])
def test_a_twin_changes_only_its_own_last_layers(name):
    model = architectures.fresh(name)
    before = [parameter.clone() for parameter in model.parameters()]
    twin = Twin(as_model(model), 1, bfloat16=False)
    twin.train(lambda: marked(0, valid=np.ones((64, 64), bool)), 2, 0.5)
    assert all(map(torch.equal, before, model.parameters()))
    kept = list(map(torch.equal, before, twin.network.module.parameters()))
    assert all(kept[2 : len(kept) // 3]) and not all(kept[len(kept) // 2 :])


def test_the_cost_is_the_published_one():
    """timm lists 1.82 and 1.26 billion multiply-adds."""
    costs = [
        as_model(timm.create_model(name, num_classes=2)).cost_and_finer_layer((224, 224))
        for name in ("resnet18", "deit_tiny_patch16_224")
    ]
    assert [cost / 2 for cost, _ in costs] == pytest.approx([1.82, 1.26], abs=0.02)
    assert [layer for _, layer in costs] == ["layer3", "blocks.7.norm1"]


@pytest.mark.parametrize(
    ("backbone", "trust", "reason"),
    [
        ("resnet18", {}, ""),
        ("resnet34", {}, "takes 7.3 GFLOPs.*known_answer = true.*about 2.0 times"),
        ("resnet34", {"known_answer": True}, ""),
        ("resnet18", {"known_answer": False}, "trust.known_answer is false.*"),
        ("resnet18", {"known_answer": True, "sample": 0}, "trust.sample is 0.*"),
    ],
)
def test_the_models_cost_or_the_user_decides_whether_it_runs(tmp_path, backbone, trust, reason):
    changes = {"models": [{"backbone": backbone}], "preprocessing": {"size": 224}}
    study = tiny_study(write_dataset(tmp_path), trust={"sample": 1} | trust, **changes)
    (plan,) = make_plans(study, cohort_of(study), to_run=True).plans
    found = KnownAnswer().why_left_out(plan)
    assert re.search(reason, found) and bool(found) == bool(reason)


def test_a_run_finds_the_deciding_mark_and_controls_get_exactly_a_half(tmp_path):
    manifest = write_dataset(tmp_path / "data", patients=24, per_patient=1)
    changes = {"trust": {"sample": 2, "swaps": 0}, "preprocessing": {"size": 48}}
    changes |= {"heatmaps": {"methods": ["hires-cam", "layer-cam@finer"], "controls": []}}
    wider = TINY | {"channels": [16, 16, 24, 24]}
    changes |= {"models": [TINY_MODEL | {"backbone_options": wider}]}
    changes |= {"training": {"precision": "fp32"}}
    results = run(tiny_study(manifest, **changes), out := tmp_path / "out")
    right = results.table("known_answer", measure="right").set_index("method")
    assert right.counts.all() and right.twin_accuracy.min() >= 0.9
    assert right.value["layer-cam@layer1"] >= 0.9
    assert right.loc[list(IMAGE_CONTROLS), ["value", "low", "high"]].eq(0.5).all(axis=None)
    ranking = results.table("ranking")
    assert set(ranking.method) == {"hires-cam", "layer-cam@layer1", *IMAGE_CONTROLS}
    assert set(ranking.n_patients) == {24}
    assert (out / "figures/known-answer_tiny.png").is_file()


def test_one_unlucky_pair_of_twins_fails_no_method():
    right = {"unlucky": [0.3, 0.4, 0.9, 0.9], "blind": [0.5, 0.5, 0.6, 0.5]}
    found = pd.DataFrame(
        {"method": key, "twin": twin, "right": value, "false_alarm": 0, "distance": 0}
        for key, values in right.items()
        for twin, value in enumerate(values, 1)
    )
    means = pd.DataFrame({"method": list(right), "measure": "right", "counts": True})
    widened = covering_pairs(means.assign(low=[0.55, 0.45], high=[0.7, 0.6]), found)
    assert widened[["low", "high"]].to_numpy() == pytest.approx(
        np.array([[0.35, 0.9], [0.45, 0.6]])
    )
    assert wrong_mark(widened) == {"blind"}


class Planted:
    """It answers `odds[variant]`, and `blank` where its mark is erased."""

    def __init__(self, mark, odds, blank=0):
        self.mark, self.odds, self.blank = mark, odds, blank

    def log_odds(self, images):
        seen = [(one.picture[one.masks[self.mark]] != 128).any() for one in images]
        return np.where(seen, [self.odds[one.variants[self.mark]] for one in images], self.blank)


def drawing(seed=0, side=64, noise=0):
    rng, valid = np.random.default_rng(seed), np.ones((side, side), bool)

    def draw(*_):
        picture = rng.integers(128 - noise, 129 + noise, (side, side, 3)).astype(np.uint8)
        return planted(picture, valid, Strength(16, 127), rng)

    return draw


def test_a_variant_that_a_twin_gives_by_default_has_no_known_answer():
    twins, draw = [Planted(0, (-1, 5), -0.95), Planted(1, (-3, 3))], drawing()
    images, leads = examined(twins, [draw() for _ in range(96)])
    known = with_known_answer(twins, leads, dict(enumerate(images[:20])), draw)
    assert list(known) == list(range(20))
    assert {tuple(one.variants) for one in known.values()} == {(1, 0), (1, 1)}


@pytest.mark.parametrize(("errors", "count"), [([], 32), ([40], 32), ([3], 64), ([3, 40], 96)])
def test_errors_prolong_the_examination(errors, count):
    """The second twin errs wherever it meets the first variant."""
    images = [drawing()().with_variants(0, int(number not in errors)) for number in range(96)]
    scored, leads = examined([Planted(0, (-3, 3)), Planted(1, (1, 3))], images)
    assert leads.shape == (2, count) == (2, len(scored))
    assert np.argwhere(leads < 0).tolist() == [[1, number] for number in errors if number < count]


@given(st.integers(0, 999), st.integers(0, 1))
def test_in_a_batch_only_the_own_mark_tells_the_answer(seed, mark):
    batch = contrasting(drawing(seed, noise=20), mark)
    for first, second in zip(batch[::2], batch[1::2], strict=True):
        differs = (first.picture != second.picture).any(axis=2)
        assert differs[first.masks[mark]].any() and not differs[~first.masks.any(axis=0)].any()
    decoys = [one.variants[1 - mark] if 1 - mark in one.shown else -1 for one in batch]
    assert [one.variants[mark] for one in batch] == [0, 1] * 4
    assert sorted(decoys[::2]) == sorted(decoys[1::2]) and set(decoys) == {-1, 0, 1}


def small(outputs):
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 24, 5, 2), nn.ReLU(), nn.AdaptiveMaxPool2d(1), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(24, outputs))


@pytest.mark.parametrize(("mark", "outputs"), [(0, 1), (1, 3)])
def test_a_twin_reads_its_own_mark_and_ignores_the_decoy_on_new_images(mark, outputs):
    twin = Twin(as_model(small(outputs)), mark, bfloat16=False)
    assert twin.train(drawing(0, 48, 40), 150, 0)
    draw = drawing(1, 48, 40)
    images = [draw() for _ in range(96)]
    odds, signs = twin.log_odds(images), np.array([one.sign(mark) for one in images])
    assert np.mean(odds * signs > 0) >= 0.9
    flipped = [one.with_variants(*one.variants ^ np.roll([0, 1], mark)) for one in images]
    for changed in (flipped, [one.without(1 - mark) for one in images]):
        assert abs(twin.log_odds(changed) - odds).mean() < 0.25 * 2 * np.mean(odds * signs)


def test_a_twin_that_sees_nothing_gives_up():
    blind = nn.Sequential(nn.Threshold(99, 0), nn.Flatten(), nn.Linear(3 * 32 * 32, 2))
    twin = Twin(as_model(blind), 0, bfloat16=False)
    assert not twin.train(drawing(side=32), 50, 0) and twin.steps == 21
