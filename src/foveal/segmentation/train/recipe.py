"""Remake the shipped weights.

Few pictures have every label, so the networks label the rest for each other. A first outliner
outlines the discs whose centers are known. A first finder, trained on those, locates the discs and
foveas of the other cameras. Both then train on with every picture, in two more stages. Each stage
labels the pictures anew, with the networks of the stage before it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from foveal.progress import Reporter
from foveal.segmentation import passes
from foveal.segmentation.network import (
    USUAL_DIAMETER,
    UNet,
    load_networks,
    new_network,
    save_networks,
)
from foveal.segmentation.train.example import Example
from foveal.segmentation.train.lessons import Finding, Outlining, Pool, Tracing
from foveal.segmentation.train.loop import BATCH, Lesson, fit
from foveal.segmentation.train.synthetic import no_photograph, phantom

STEPS = {"tracer": (4000,), "finder": (1300, 3300, 3600), "outliner": (1200, 1600, 2800)}
_RATES = 6e-3, 6e-3, 4e-3  # These, like the steps, are those of each stage.
_SURE = 0.92  # Under this certainty, many of the first outlines take in atrophy.
_FINDER_MIX = {
    "idrid": 30,
    "idrid-outlines": 9,
    "hrf": 8,
    "chase-db1": 7,
    "fives": 7,
    "grape": 35,
    "phantoms": 4,
}
_OUTLINER_MIX = {
    "idrid": 12,
    "idrid-outlines": 38,
    "hrf": 8,
    "chase-db1": 5,
    "fives": 5,
    "grape": 29,
    "phantoms": 3,
}


@dataclass
class Recipe:
    """Each finished network is kept in `work`, so a second run goes on from there.

    `share` scales the length of the training.
    """

    examples: Sequence[Example]
    work: Path
    reporter: Reporter
    share: float = 1
    bfloat16: bool = False
    _labels: dict[int, list[Example]] = field(default_factory=dict, init=False, repr=False)

    def networks(self) -> dict[str, UNet]:
        return {name: self.network(name, len(STEPS[name])) for name in STEPS}

    def network(self, name: str, stage: int) -> UNet:
        """Return a network as it is after a stage, which is trained unless it is kept."""
        path = self.work / f"{name}-{stage}.safetensors"
        if not path.exists():
            lesson = self._lesson(name, stage)
            network = self.network(name, stage - 1) if stage > 1 else new_network(name, 0)
            self._train(network, lesson, name, stage)
            save_networks({name: network}, path)
        return load_networks(path)[name]

    def _lesson(self, name: str, stage: int) -> Lesson:
        if name == "tracer":
            traced = [example for example in self.examples if example.vessels is not None]
            return Tracing(self._pool(traced, {"hrf": 1, "chase-db1": 1, "fives": 1}))
        if name == "finder":
            examples = self._labelled(stage - 1) if stage > 1 else self._centered(1)
            rng = np.random.default_rng(1)
            others = [no_photograph(rng) for _ in range(self._scaled(700))]
            return Finding(self._pool(examples, _FINDER_MIX), others)
        examples = self._labelled(stage - 1) if stage > 1 else self._drawn
        return Outlining(self._pool(examples, _OUTLINER_MIX))

    @cached_property
    def _drawn(self) -> list[Example]:
        """The examples whose disc people have outlined."""
        return [self._completed(e) for e in self.examples if e.outline is not None]

    def _centered(self, stage: int) -> list[Example]:
        """Return those, and the ones whose disc people have pointed at, with a found outline."""
        outliner, done = self.network("outliner", stage), []
        for example in self.examples:
            if example.disc is not None:
                diameter = example.diameter or USUAL_DIAMETER * example.window.side
                done += _outlined(outliner, example, example.disc, diameter, within=0.2)
        return self._drawn + [self._completed(example) for example in done]

    def _labelled(self, stage: int) -> list[Example]:
        """Return all examples, with the missing labels that a stage's networks are sure of."""
        if stage not in self._labels:
            finder, outliner = self.network("finder", stage), self.network("outliner", stage)
            unmarked = [e for e in self.examples if e.disc is None and e.outline is None]
            done = []
            for example in self._centered(stage) + unmarked:
                seen = passes.survey(finder, example.picture)
                if example.fovea is None and seen.fovea.chance > 0.5:
                    example = replace(example, fovea=seen.fovea.point)
                if example.outline is None:
                    disc = seen.disc
                    done += _outlined(outliner, example, disc.point, disc.diameter, within=0.5)
                else:
                    done.append(example)
            self._labels = {stage: [self._completed(example) for example in done]}
        return self._labels[stage]

    @cached_property
    def _tracer(self) -> UNet:
        return self.network("tracer", 1)

    def _completed(self, example: Example) -> Example:
        """Add the vessels and the side. The sets that give no side are centered on the macula."""
        (disc, diameter), window, picture = example.circle, example.window, example.picture
        if example.vessels is None:
            vessels = passes.trace_vessels(self._tracer, picture, window, 1.7 * diameter)
            example = replace(example, vessels=vessels.mask(picture))
        if example.right_eye is None:
            example = replace(example, right_eye=disc.real > window.center.real)
        return example

    @cached_property
    def _phantoms(self) -> list[Example]:
        rng = np.random.default_rng(2)
        return [phantom(rng) for _ in range(self._scaled(100))]

    def _pool(self, examples: list[Example], mix: dict[str, int]) -> Pool:
        kept = [example for example in examples + self._phantoms if not example.held_out]
        return Pool([(mix[name], [e for e in kept if e.source == name]) for name in mix])

    def _train(self, network: UNet, lesson: Lesson, name: str, stage: int) -> None:
        steps, losses = self._scaled(STEPS[name][stage - 1]), []

        def after(loss: float) -> None:
            losses.append(loss)
            if len(losses) % 200 == 0:
                mean = np.mean(losses[-200:])
                self.reporter.say(f"{name}-{stage}: step {len(losses)} of {steps}, loss {mean:.3f}")

        fit(
            network,
            lesson,
            steps,
            rate=_RATES[stage - 1],
            seed=stage - 1,
            after=after,
            fresh=BATCH // 2 if stage > 1 else BATCH,
            bfloat16=self.bfloat16,
        )

    def _scaled(self, count: int) -> int:
        return max(1, round(count * self.share))


def _outlined(
    outliner: UNet, example: Example, center: complex, diameter: float, within: float
) -> list[Example]:
    """Return the example with a found outline, if that is sure and near the center."""
    found = passes.outline_disc(outliner, example.picture, center, diameter)
    if not found or found.certainty < _SURE or abs(found.circle[0] - center) > within * diameter:
        return []
    return [replace(example, outline=found.mask(example.picture), disc=None, diameter=None)]
