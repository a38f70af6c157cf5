"""The ways in which a fold gets its heatmaps. Each method is stored, and redone, on its own."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from foveal.data.geometry import Geometry
from foveal.data.images import read_heatmap
from foveal.data.reading import read_all
from foveal.digests import fingerprint
from foveal.errors import FovealError
from foveal.evidence.explained import explained
from foveal.evidence.inputs import MapSet
from foveal.heatmaps.batch import joined_facts
from foveal.heatmaps.engine import BATCH_SIZE, Explainer
from foveal.heatmaps.method import Method
from foveal.pipeline.stage import Speed, Stage
from foveal.pipeline.stages.images import identities
from foveal.pipeline.stages.models import plan_methods
from foveal.pipeline.stages.predictions import PredictionsStage
from foveal.progress import Reporter
from foveal.stats.arrays import Array
from foveal.store.file_names import stage_path
from foveal.store.folder import UNFINISHED
from foveal.store.maps import MAP_INDEX, StoredMaps

#: The images of one job, and the most that an interruption costs.
SHARD = 8 * BATCH_SIZE


class MapsStage(Stage):
    def __init__(self, predictions: PredictionsStage) -> None:
        self.predictions, self.model, self.plan = predictions, predictions.model, predictions.plan
        super().__init__(predictions.folder, f"maps/{self.model.place}", predictions)
        #: By the name of the folder that holds them.
        self.sets: dict[str, MapSet] = {}

    def add(self, key: str, rows: Array, *, control: bool = False, uses_class: bool = True) -> str:
        name = f"{self.name}/{key}"
        stored = StoredMaps(stage_path(self.folder.root, name))
        self.sets[name] = MapSet(key, control, uses_class, stored, rows, self.model.prepared.shape)
        return name


@dataclass(frozen=True)
class Shard:
    """Some rows of a fold, and the methods that explain them in one pass, by their folders."""

    rows: Array
    methods: dict[str, Method]


class DrawnMaps(MapsStage):
    """Draws the study's methods and controls in shards, and then joins each method's shards."""

    on_workers = True

    def __init__(self, predictions: PredictionsStage) -> None:
        super().__init__(predictions)
        self.methods: dict[str, Method] = {}
        for one in plan_methods(self.plan):
            if len(
                rows := np.intersect1d(self.model.fold.test, explained(self.plan, one.explained))
            ):
                name = self.add(
                    one.key, rows, control=one.is_control, uses_class=one.method.uses_class
                )
                self.methods[name] = one.method

    def inputs(self) -> Mapping[str, Sequence[object]]:
        found, targets = {}, self.predictions.targets()
        for name, method in self.methods.items():
            rows = self.sets[name].rows
            seen = identities(self.plan.images.loc[rows]), targets[rows].tolist()
            how = method.name, vars(method), self.plan.settings.heatmaps.precision
            found[name] = self.model.identity, seen, how
        return found

    def jobs(self) -> list[Shard]:
        shards: dict[bytes, Shard] = {}
        for name in self.outdated():
            for part, rows in self._shards_of(name).items():
                if not self.folder.is_current(part, ""):
                    shard = shards.setdefault(rows.tobytes(), Shard(rows, {}))
                    shard.methods[part] = self.methods[name]
        return list(shards.values())

    def do(self, jobs: list[Shard], reporter: Reporter) -> None:
        total, done = sum(len(shard.rows) for shard in jobs), 0
        with reporter.task(f"Explaining {self.model.title}", total) as show:
            for shard in jobs:
                for count in self._draw(shard):
                    show(done := done + count)

    def finish(self) -> None:
        for name in self.outdated():
            parts = self._shards_of(name)
            with self.folder.stage(name, self.digests[name]) as draft:
                StoredMaps(draft).join([StoredMaps(self.folder.root / part) for part in parts])
            for part in parts:
                self.folder.discard(part)

    def seconds(self, speed: Speed) -> float:
        counts = {maps.key: len(maps.rows) for maps in self.sets.values()}
        masked = sum(count * speed.passes[key] for key, count in counts.items())
        return 2 * max(counts.values(), default=0) * speed.forward + masked * speed.masked

    def was_begun(self) -> bool:
        parts = (part for name in self.outdated() for part in self._shards_of(name))
        return super().was_begun() or any(self.folder.is_current(part, "") for part in parts)

    def _shards_of(self, name: str) -> dict[str, Array]:
        rows, digest = self.sets[name].rows, self.digests[name]
        parts = {start: rows[start : start + SHARD] for start in range(0, len(rows), SHARD)}
        return {
            f"{UNFINISHED}/{fingerprint(name, digest, start, SHARD)[:24]}": part
            for start, part in parts.items()
        }

    def _draw(self, shard: Shard) -> Iterator[int]:
        """Write the maps batch by batch, and yield each batch's size."""
        plan, model, methods = self.plan, self.model.network(), list(shard.methods.values())
        images = plan.images.loc[shard.rows, ["dataset", "image"]].assign(
            target=self.predictions.targets()
        )
        explainer, pictures = Explainer(model, methods), self.model.prepared.stored.pictures
        with ExitStack() as drafts:
            outputs = {
                str(method.key): StoredMaps(drafts.enter_context(self.folder.stage(stage, "")))
                for stage, method in shard.methods.items()
            }
            facts: dict[str, list[dict[str, Array]]] = {key: [] for key in outputs}
            for start in range(0, len(images), BATCH_SIZE):
                part = images.iloc[start : start + BATCH_SIZE]
                targets = torch.tensor(plan.task.target_numbers(part.target))
                batch = explainer(model.images(pictures[part.index.to_numpy()]), targets)
                for key, stored in outputs.items():
                    stored.raw.append(batch.raw[key].cpu().numpy(), total=len(images))
                    facts[key].append(batch.facts[key] | {"empty": batch.empty(key)})
                yield len(part)
            images["precision"] = model.used_precision
            for key, stored in outputs.items():
                layer = explainer.layers.get(key, "")
                index = images.assign(layer=layer, **joined_facts(facts[key]))
                MAP_INDEX.write(index, stored.folder)


class ImportedMaps(MapsStage):
    """Takes in the maps that the manifest lists, from any other library."""

    def __init__(self, predictions: PredictionsStage) -> None:
        super().__init__(predictions)
        plan, test, self.cohort = self.plan, self.model.fold.test, self.model.masks.cohort
        if not (names := self.cohort.given_maps(test)):
            raise FovealError(
                f"Model '{plan.name}' has given_maps, but no image has one. List them in the "
                "manifest, in columns such as map_gradcam."
            )
        taken = {one.key for one in plan_methods(plan)}
        if wrong := [
            name for name in names if name in taken or not re.fullmatch(r"\w[\w.+-]*", name)
        ]:
            raise FovealError(
                f"Rename the column 'map_{wrong[0]}'. Use letters, digits, '.', '+' and '-', and "
                "no control's name."
            )
        for key in names:
            self.add(key, np.array([row for row in test if key in self.cohort.records[row].maps]))

    def inputs(self) -> Mapping[str, Sequence[object]]:
        found, how = {}, (self.plan.settings.given_maps, self.plan.card.preprocessing)
        for name, maps in self.sets.items():
            files = [self.cohort.hashes[self.cohort.records[r].maps[maps.key]] for r in maps.rows]
            found[name] = identities(self.plan.images.loc[maps.rows]), files, how
        return found

    def write(self, name: str, draft: Path, reporter: Reporter) -> None:
        plan, prepared = self.plan, self.model.prepared
        key, rows = self.sets[name].key, self.sets[name].rows
        records, stored, empty = [self.cohort.records[row] for row in rows], StoredMaps(draft), []
        whole_input = Geometry.fit((1, 1), prepared.shape, letterbox=False)

        def read(position: int) -> Array:
            given = read_heatmap(records[position].maps[key])
            if plan.settings.given_maps == "input":
                return whole_input.place_map(given)
            geometry = prepared.stored.geometry(rows[position])
            return geometry.place_map(records[position].crop.of_array(given))

        for values in read_all(reporter, f"Reading the maps of {key}", records, read):
            stored.raw.append(values[None, None], total=len(rows))
            empty.append(not values.any())
        images = plan.images.loc[rows, ["dataset", "image"]]
        MAP_INDEX.write(images.assign(target="", layer="", empty=empty, ambiguous=False), draft)
