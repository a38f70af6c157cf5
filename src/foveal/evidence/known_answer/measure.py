"""Train the twins, explain the same held-out images with both, and score each map."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import compress, cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd

from foveal.digests import derived_seed
from foveal.evidence.focus.rule import FocusRule
from foveal.evidence.known_answer.marks import Marked, Strength, planted
from foveal.evidence.known_answer.tables import EXAMPLE, FOUND, LEARNED, TRAINED
from foveal.evidence.known_answer.twins import BATCH, Twin
from foveal.evidence.probe_batch import Bench
from foveal.heatmaps.engine import Explainer
from foveal.models.hardware import trains_in_bfloat16
from foveal.stats.arrays import Array
from foveal.tasks import Classes
from foveal.training.recipe import Recipe

#: The marks, the most steps and the share of frozen layers. The second try follows if one fails.
_TRIES = (Strength(12, 90), 150, 0.5), (Strength(16, 127), 400, 0)
#: So many marked images are explained, and so many give a twin's accuracy.
_EXPLAINED, _SCORED = 32, 96
#: Below these GFLOPs nothing is frozen. It saves little, and may leave too few layers.
_SMALL = 1
#: The share of the gap between the variants' log-odds that erasing a deciding mark must take away.
_LEAST_EVIDENCE = 0.25
_PLANTINGS = 12
_TIED = 1e-6


def conduct(bench: Bench, folder: Path, show: Callable[[float], None]) -> None:
    model, stored = bench.model, bench.prepared.stored
    rng = np.random.default_rng(derived_seed(model.seed, "twins"))
    learned, held_out = divide(model.images, rng)
    tested = list(islice(cycle(held_out), _SCORED))

    def marked(strength: Strength, row: int | None = None) -> Marked:
        row = rng.choice(learned) if row is None else row
        return planted(stored.pictures[row], stored.valid[row], strength, rng)

    bfloat16 = trains_in_bfloat16(model.options(Recipe).precision, bench.network.device)
    twins = [Twin(bench.network, mark, bfloat16=bfloat16) for mark in (0, 1)]
    for twin in twins if model.task.kind != Classes.kind else ():
        twin.center([marked(_TRIES[0][0]) for _ in range(BATCH)])
    for strength, steps, frozen_share in _TRIES:
        images, odds = [marked(strength, row) for row in tested], []
        for twin in twins:
            frozen = frozen_share if model.gflops > _SMALL else 0.0
            twin.train(partial(marked, strength), steps, frozen)
            odds.append(twin.log_odds(images))
            show(0.4 * len(odds))
        variants = np.array([image.variants for image in images]).T
        accuracies = ((np.array(odds) > 0) == variants).mean(axis=1)
        if min(accuracies) >= LEARNED:
            break
    how = {"twin": [1, 2], "accuracy": accuracies, "steps": [twin.steps for twin in twins]}
    marks = {"radius": strength.radius, "amplitude": strength.amplitude}
    TRAINED.write(pd.DataFrame(how | marks), folder)

    places = tested[:_EXPLAINED]
    known = dict(enumerate(images[:_EXPLAINED]))
    if min(accuracies) >= LEARNED:
        pairs = zip(odds, variants, strict=True)
        gaps = [own[variant == 1].mean() - own[variant == 0].mean() for own, variant in pairs]
        known = with_known_answer(twins, gaps, known, lambda n: marked(strength, places[n]))
    images, patients = list(known.values()), model.images.patient[[places[n] for n in known]]
    found, example = [], []
    for twin in twins:
        explainer = Explainer(twin.network, bench.methods)
        maps = explainer.explain(twin.inputs(images), (twin.log_odds(images) > 0).astype(int))
        example.append([maps[key][0] for key in maps])
        for key, drawn in maps.items():
            scores = scored(drawn, images, twin.mark, model.options(FocusRule))
            names = {"patient": patients.to_numpy(), "twin": twin.mark + 1, "method": key}
            found.append(pd.DataFrame(scores).assign(**names)[list(FOUND.columns)])
    FOUND.write(pd.concat(found), folder)
    shown = {"picture": images[0].picture, "masks": images[0].masks, "methods": list(maps)}
    np.savez_compressed(folder / EXAMPLE, maps=np.array(example, np.float16), **shown)  # type: ignore[arg-type]


def with_known_answer(
    twins: list[Twin], gaps: list[float], images: dict[int, Marked], draw: Callable[[int], Marked]
) -> dict[int, Marked]:
    """Plant each image's marks anew until erasing its own takes evidence from each twin.

    A twin may look for one variant only, and give the other wherever it finds nothing. Then the
    mark is not what its answer rests on, and no map can be asked to show it. `gaps` are between
    the two variants' mean log-odds.
    """
    known, tried = dict[int, Marked](), images
    for _ in range(_PLANTINGS):
        batch, decides = list(tried.values()), np.ones(len(tried), bool)
        for twin, gap in zip(twins, gaps, strict=True):
            signs = np.array([2 * one.variants[twin.mark] - 1 for one in batch])
            erased = twin.log_odds([one.without(twin.mark) for one in batch])
            decides &= signs * (twin.log_odds(batch) - erased) > _LEAST_EVIDENCE * gap
        known |= dict(compress(tried.items(), decides))
        if not (tried := {number: draw(number) for number in images if number not in known}):
            break
    return dict(sorted(known.items()) or islice(images.items(), 1))  # one is too few to count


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
