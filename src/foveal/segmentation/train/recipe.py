"""Remake the shipped weights.

Few pictures have every label, so the networks label the rest for each other. A first outliner
outlines the discs whose centers are known. A first finder, trained on those, locates the discs and
foveas of the other cameras. Both then train on, with every picture.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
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

STEPS = {
    "tracer": 4000,
    "first-outliner": 1200,
    "first-finder": 1300,
    "finder": 3300,
    "outliner": 1600,
}
_RATE = 6e-3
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

    def networks(self) -> dict[str, UNet]:
        return {"tracer": self.tracer, "finder": self.finder, "outliner": self.outliner}

    @cached_property
    def tracer(self) -> UNet:
        traced = [example for example in self.examples if example.vessels is not None]
        mix = {"hrf": 1, "chase-db1": 1, "fives": 1}
        return self._trained("tracer", lambda: Tracing(self._pool(traced, mix)))

    @cached_property
    def first_outliner(self) -> UNet:
        def lesson() -> Lesson:
            outlined = [self._completed(e) for e in self.examples if e.outline is not None]
            return Outlining(self._pool(outlined, _OUTLINER_MIX))

        return self._trained("first-outliner", lesson)

    @cached_property
    def first_finder(self) -> UNet:
        return self._trained("first-finder", lambda: self._finding(self.centered))

    @cached_property
    def finder(self) -> UNet:
        return self._trained("finder", lambda: self._finding(self.labelled))

    @cached_property
    def outliner(self) -> UNet:
        return self._trained(
            "outliner", lambda: Outlining(self._pool(self.labelled, _OUTLINER_MIX))
        )

    @cached_property
    def centered(self) -> list[Example]:
        """The examples whose disc people have outlined or pointed at, each with an outline."""
        done = [e for e in self.examples if e.outline is not None]
        for example in self.examples:
            if example.disc is not None:
                diameter = example.diameter or USUAL_DIAMETER * example.window.side
                done += self._outlined(example, example.disc, diameter, within=0.2)
        return [self._completed(example) for example in done]

    @cached_property
    def labelled(self) -> list[Example]:
        """All examples, with the missing labels that the first networks are sure of."""
        unmarked = [e for e in self.examples if e.disc is None and e.outline is None]
        done = []
        for example in self.centered + unmarked:
            seen = passes.survey(self.first_finder, example.picture)
            if example.fovea is None and seen.fovea.chance > 0.5:
                example = replace(example, fovea=seen.fovea.point)
            if example.outline is None:
                done += self._outlined(example, seen.disc.point, seen.disc.diameter, within=0.5)
            else:
                done.append(example)
        return [self._completed(example) for example in done]

    def _outlined(
        self, example: Example, center: complex, diameter: float, within: float
    ) -> list[Example]:
        """Return the example with a found outline, if that is sure and near the center."""
        found = passes.outline_disc(self.first_outliner, example.picture, center, diameter)
        if (
            not found
            or found.certainty < _SURE
            or abs(found.circle[0] - center) > within * diameter
        ):
            return []
        return [replace(example, outline=found.mask(example.picture), disc=None, diameter=None)]

    def _completed(self, example: Example) -> Example:
        """Add the vessels and the side. The sets that give no side are centered on the macula."""
        (disc, diameter), field, picture = example.circle, example.window, example.picture
        if example.vessels is None:
            vessels = passes.trace_vessels(self.tracer, picture, field, 1.7 * diameter)
            example = replace(example, vessels=vessels.mask(picture))
        if example.right_eye is None:
            example = replace(example, right_eye=disc.real > field.center.real)
        return example

    def _finding(self, examples: list[Example]) -> Finding:
        rng = np.random.default_rng(1)
        others = [no_photograph(rng) for _ in range(self._scaled(700))]
        return Finding(self._pool(examples, _FINDER_MIX), others)

    @cached_property
    def _phantoms(self) -> list[Example]:
        rng = np.random.default_rng(2)
        return [phantom(rng) for _ in range(self._scaled(100))]

    def _pool(self, examples: list[Example], mix: dict[str, int]) -> Pool:
        kept = [example for example in examples + self._phantoms if not example.held_out]
        return Pool([(mix[name], [e for e in kept if e.source == name]) for name in mix])

    def _trained(self, stage: str, make_lesson: Callable[[], Lesson]) -> UNet:
        name, path = stage.removeprefix("first-"), self.work / f"{stage}.safetensors"
        if not path.exists():
            lesson, steps, losses = make_lesson(), self._scaled(STEPS[stage]), []
            first = self.work / f"first-{name}.safetensors"
            network = load_networks(first)[name] if first.exists() else new_network(name, 0)

            def after(loss: float) -> None:
                losses.append(loss)
                if len(losses) % 200 == 0:
                    mean = np.mean(losses[-200:])
                    self.reporter.say(f"{stage}: step {len(losses)} of {steps}, loss {mean:.3f}")

            fit(
                network,
                lesson,
                steps,
                rate=_RATE,
                seed=int(first.exists()),
                after=after,
                fresh=BATCH // 2 if first.exists() else BATCH,
                bfloat16=self.bfloat16,
            )
            save_networks({name: network}, path)
        return load_networks(path)[name]

    def _scaled(self, count: int) -> int:
        return max(1, round(count * self.share))
