import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import foveal
from foveal.heatmaps.score_cam import ChannelMasks
from foveal.heatmaps.score_cam_fast import approximate

KEY = "score-cam-fast"


def channels(seed, count=256):
    coarse = torch.randn(1, count, 4, 4, generator=torch.Generator().manual_seed(seed))
    return functional.interpolate(coarse, 7, mode="bilinear")[0].relu()


def lost(exact, found):
    """The share of the top 5% of the pixels, by plain sorting."""
    first, second = (set(np.argsort(-np.ravel(m))[: np.size(m) // 20]) for m in (exact, found))
    return len(first - second) / len(first)


def error_of(masks, scores, found):
    both = torch.cat([masks.map(scores), masks.map(found.scores.float())])
    return lost(*functional.interpolate(both[:, None], 224, mode="bilinear")[:, 0].numpy())


def smooth_scores(masks, seed, spread):
    flat = masks.distinct.flatten(1)
    raw = flat / flat.amax(dim=1, keepdim=True).clamp(min=1e-8) @ channels(seed + 99, 1).flatten()
    return spread * (raw - raw.mean()) / raw.std()


def network(width=128):
    torch.manual_seed(0)
    layers = nn.Conv2d(3, width, 8, 8), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(width, 3))


def pictures(count=2):
    return functional.interpolate(channels(1, 3 * count).view(count, 3, 7, 7), 56, mode="bilinear")


def test_scores_that_follow_the_masks_need_few_passes():
    errors = []
    for seed in range(12):
        masks = ChannelMasks(channels(seed))
        scores = smooth_scores(masks, seed, 0.5)
        found = approximate(masks, scores.__getitem__, 0.05)
        assert found.passes <= 96 and found.error <= 0.05
        errors.append(error_of(masks, scores, found))
    assert np.mean(errors) < 0.02 and max(errors) <= 0.05


@pytest.mark.parametrize(("count", "passes"), [(256, 16), (1280, 32)])
def test_a_wide_layer_starts_with_a_fortieth_of_its_channels(count, passes):
    masks = ChannelMasks(channels(0, count))
    assert approximate(masks, lambda chosen: torch.ones(len(chosen)), 0.05).passes == passes


def test_scores_that_follow_nothing_give_the_exact_map():
    masks = ChannelMasks(channels(0))
    scores = 3 * torch.randn(len(masks.distinct), generator=torch.Generator().manual_seed(0))
    asked = []
    found = approximate(masks, lambda chosen: asked.append(chosen) or scores[chosen], 0.001)
    assert sorted(torch.cat(asked).tolist()) == list(range(len(scores)))  # each mask once
    assert (found.passes, found.error) == (len(scores), 0)
    assert found.scores.float().equal(scores)


def test_the_passes_that_it_reports_are_those_that_ran():
    model, rows = network(), []
    model[-1].register_forward_hook(lambda _m, _i, out: rows.append(len(out)))
    foveal.explain(model, pictures(), methods="score-cam", layer="1", precision="fp32")
    exact_rows, rows[:] = sum(rows), []
    maps = foveal.explain(model, pictures(), methods=KEY, layer="1", precision="fp32")
    all_masks = sum(len(ChannelMasks(one).distinct) for one in model[:2](pictures()))
    assert exact_rows - sum(rows) == all_masks - maps.passes[KEY].sum() > 0
    assert "approximation" in " ".join(maps.assumptions.values())


def test_it_is_near_the_exact_map_and_equals_it_without_tolerance():
    methods = ["score-cam", KEY, foveal.FastScoreCAM(tolerance=0, key="strict")]
    maps = foveal.explain(network(), pictures(), methods=methods, layer="1", precision="fp32")
    assert not maps.empty["score-cam"].any()
    np.testing.assert_allclose(maps["strict"], maps["score-cam"], atol=1e-5)
    assert max(map(lost, maps["score-cam"], maps[KEY])) <= 0.05
    assert maps.estimated_error["strict"].tolist() == [0, 0]
    assert "score-cam" not in maps.passes


def test_a_map_does_not_depend_on_its_batch():
    together, alone = (
        foveal.explain(network(), images, methods=KEY, layer="1", precision="fp32")
        for images in (pictures(), pictures()[1:])
    )
    np.testing.assert_allclose(together[KEY][1], alone[KEY][0], atol=1e-4)


@pytest.mark.parametrize("kind", ["dead", "few", "copies", "equal scores"])
def test_odd_channels(kind):
    activations = {
        "dead": torch.zeros(64, 7, 7),
        "few": channels(0, 5),
        "copies": channels(0, 2).repeat(64, 1, 1),
    }.get(kind, channels(0))
    masks = ChannelMasks(activations)
    scores = masks.distinct.mean(dim=(1, 2)) * (kind != "equal scores")
    found = approximate(masks, scores.__getitem__, 0.05)
    torch.testing.assert_close(
        masks.map(found.scores.float()), masks.map(scores), atol=0.01, rtol=0
    )


def test_a_tolerance_in_percent_is_refused():
    with pytest.raises(foveal.FovealError, match="tolerance"):
        foveal.explain(network(), pictures(), methods=foveal.FastScoreCAM(tolerance=5))
