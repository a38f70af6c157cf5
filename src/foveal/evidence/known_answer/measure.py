"""Train the twins, explain the same held-out images with both, and score each map."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import compress, cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from foveal.digests import derived_seed
from foveal.evidence.focus.rule import FocusRule
from foveal.evidence.known_answer.marks import BATCH, Marked, Strength, planted
from foveal.evidence.known_answer.tables import EXAMPLE, FOUND, LEARNED, LEAST_RIGHT, TRAINED
from foveal.evidence.known_answer.twins import Twin
from foveal.evidence.probe_batch import Bench
from foveal.heatmaps.controls import Control
from foveal.heatmaps.engine import Explainer
from foveal.models.hardware import trains_in_bfloat16
from foveal.stats.arrays import Array
from foveal.tasks import Classes
from foveal.training.recipe import Recipe

#: The marks, the most steps and the share of frozen layers. The second try follows if one fails.
_TRIES = (Strength(12, 127), 150, 0.5), (Strength(16, 127), 400, 0)
#: So many marked images are explained. At most so many give a twin's accuracy.
_EXPLAINED, _SCORED = 32, 96
#: Below these GFLOPs nothing is frozen. It saves little, and may leave too few layers.
_SMALL = 1
#: The share of the gap between the variants' log-odds that erasing a deciding mark must take away.
_LEAST_EVIDENCE = 0.25
_PLANTINGS = 12
_TIED = 1e-6


class Pair(NamedTuple):
    """What one pair of twins gave: rows of `TRAINED` and `FOUND`, and an example to show."""

    trained: pd.DataFrame
    found: pd.DataFrame
    example: dict[str, Any]


def conduct(bench: Bench, folder: Path, show: Callable[[float], None]) -> None:
    """Test with one pair of twins, and with a second if a method falls short.

    On a ViT, a map that is right for most pairs can be wrong for one.
    """
    rng = np.random.default_rng(derived_seed(bench.model.seed, "twins"))
    rows = divide(bench.model.images, rng)
    pairs = [_tested_pair(bench, *rows, rng, first_twin=1)]
    right = pairs[0].found.groupby("method").right.mean()
    judged = [method.key for method in bench.methods if not isinstance(method, Control)]
    if pairs[0].trained.accuracy.min() >= LEARNED and right[judged].min() < LEAST_RIGHT:
        show(0.5)
        pairs.append(_tested_pair(bench, *rows, rng, first_twin=3))
    TRAINED.write(pd.concat(pair.trained for pair in pairs), folder)
    FOUND.write(pd.concat(pair.found for pair in pairs), folder)
    np.savez_compressed(folder / EXAMPLE, **pairs[0].example)


def _tested_pair(
    bench: Bench, learned: Array, held_out: Array, rng: np.random.Generator, first_twin: int
) -> Pair:
    model, stored = bench.model, bench.prepared.stored
    tested = list(islice(cycle(held_out), _SCORED))

    def marked(strength: Strength, row: int | None = None) -> Marked:
        row = rng.choice(learned) if row is None else row
        return planted(stored.pictures[row], stored.valid[row], strength, rng)

    bfloat16 = trains_in_bfloat16(model.options(Recipe).precision, bench.network.device)
    twins = [Twin(bench.network, mark, bfloat16=bfloat16) for mark in (0, 1)]
    for twin in twins if model.task.kind != Classes.kind else ():
        twin.center([marked(_TRIES[0][0]) for _ in range(BATCH)])
    for strength, steps, frozen_share in _TRIES:
        frozen = frozen_share if model.gflops > _SMALL else 0.0
        behind, most = twins, max(twin.steps for twin in twins) + steps
        draw, seem_done = partial(marked, strength), [True]
        while behind and all(seem_done):
            seem_done = [twin.train(draw, most - twin.steps, frozen) for twin in behind]
            images, leads = examined(twins, [marked(strength, row) for row in tested])
            accuracies = (leads > 0).mean(axis=1)
            behind = list(compress(twins, accuracies < LEARNED))
        if not behind:
            break
    trained = pd.DataFrame(
        {
            "twin": [first_twin + twin.mark for twin in twins],
            "accuracy": accuracies,
            "steps": [twin.steps for twin in twins],
            "radius": strength.radius,
            "amplitude": strength.amplitude,
        }
    )

    places = tested[:_EXPLAINED]
    known = dict(enumerate(images[:_EXPLAINED]))
    if not behind:
        known = with_known_answer(twins, leads, known, lambda n: marked(strength, places[n]))
    images, patients = list(known.values()), model.images.patient[[places[n] for n in known]]
    found, example = [], []
    for twin in twins:
        explainer = Explainer(twin.network, bench.methods)
        maps = explainer.explain(twin.inputs(images), [one.variants[twin.mark] for one in images])
        example.append([maps[key][0] for key in maps])
        for key, drawn in maps.items():
            scores = scored(drawn, images, twin.mark, model.options(FocusRule))
            names = {"patient": patients.to_numpy(), "twin": first_twin + twin.mark, "method": key}
            found.append(pd.DataFrame(scores).assign(**names)[list(FOUND.columns)])
    shown = {"picture": images[0].picture, "masks": images[0].masks, "methods": list(maps)}
    return Pair(trained, pd.concat(found), shown | {"maps": np.array(example, np.float16)})


def examined(twins: list[Twin], images: list[Marked]) -> tuple[list[Marked], Array]:
    """Return the scored images, and each twin's log-odds of their true variants.

    The examination ends after 32 images without an error, or after 64 with one. A twin that is
    right in under 90% of all images does so well in under 4% of examinations.
    """
    leads = np.empty((len(twins), 0))
    for allowed, start in enumerate(range(0, len(images), _EXPLAINED)):
        leads = np.hstack([leads, _leads(twins, images[start : start + _EXPLAINED])])
        if (~(leads > 0)).sum(axis=1).max() <= allowed:
            break
    return images[: leads.shape[1]], leads


def with_known_answer(
    twins: list[Twin], leads: Array, images: dict[int, Marked], draw: Callable[[int], Marked]
) -> dict[int, Marked]:
    """Plant each image's marks anew until erasing its own takes evidence from each twin.

    A twin may look for one variant only, and give the other wherever it finds nothing. Then the
    mark is not what its answer rests on, and no map can be asked to show it. So new marks take the
    variants that have served. `leads` are from `examined`, and begin with those of these images.
    """
    gaps, leads = 2 * leads.mean(axis=1, keepdims=True), leads[:, : len(images)]
    known, tried = dict[int, Marked](), images
    for planting in range(_PLANTINGS):
        batch = list(tried.values())
        leads = _leads(twins, batch) if planting else leads
        erased = np.vstack([_leads([t], [one.without(t.mark) for one in batch]) for t in twins])
        decides = (leads > 0) & (leads - erased > _LEAST_EVIDENCE * gaps)
        known |= dict(compress(tried.items(), decides.all(axis=0)))
        if not (tried := {number: draw(number) for number in images if number not in known}):
            break
        for number, served in zip(tried, cycle(known.values()), strict=False):
            tried[number] = tried[number].with_variants(*served.variants)
    return dict(sorted(known.items()) or islice(images.items(), 1))  # one is too few to count


def _leads(twins: list[Twin], images: list[Marked]) -> Array:
    return np.array([t.log_odds(images) * [one.sign(t.mark) for one in images] for t in twins])


def divide(images: pd.DataFrame, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the rows to learn from, and one row of each held-out patient.

    These are at most half.
    """
    first = images.sample(frac=1, random_state=rng).drop_duplicates("group")
    held_out = first.iloc[: min(_EXPLAINED, len(first) // 2)]
    return images.index[~images.group.isin(held_out.group)].to_numpy(), held_out.index.to_numpy()


def scored(
    maps: Array, images: list[Marked], mark: int, rule: FocusRule
) -> Iterator[dict[str, float]]:
    """Yield each map's measures, for the twin that learned this mark."""
    for heatmap, image in zip(maps, images, strict=True):
        deciding, decoy = image.masks[mark], image.masks[1 - mark]
        lead = heatmap[deciding].mean(dtype=float) - heatmap[decoy].mean(dtype=float)
        in_focus = rule.weights(heatmap.reshape(1, -1))[0] * rule.top * heatmap.size
        peaks = np.argwhere(heatmap >= heatmap.max() - _TIED)
        distance = np.linalg.norm(peaks - image.centers[mark], axis=1).mean()
        yield {
            "right": 0.5 if abs(lead) < _TIED else float(lead > 0),
            "false_alarm": float(in_focus[decoy.ravel()].mean() > 0.5),
            "distance": distance / max(heatmap.shape),
        }
