"""The cases of a results folder, with their pictures, maps and masks."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from foveal.data.geometry import Geometry, Shape
from foveal.digests import fingerprint
from foveal.errors import FovealError
from foveal.evidence.design.tables import PREDICTIONS
from foveal.evidence.design.views import outline_colors
from foveal.evidence.focus.measure import FOCUS
from foveal.evidence.signs.tables import SIGN_IMAGES
from foveal.evidence.stored import StoredStudy
from foveal.findings.explorer.mistakes import with_mistakes
from foveal.findings.originals import Originals
from foveal.findings.ranking import RANKING
from foveal.render.overlay import Color
from foveal.stats.arrays import Array
from foveal.store.file_names import stage_path
from foveal.store.maps import StoredMaps
from foveal.store.pictures import ALL_MASKS, GIVEN_MASKS, StoredMasks, StoredPictures

#: The columns that tell one case from another.
CASE_KEYS = ["model", "fold", "dataset", "image"]


class CaseRow(Protocol):
    """A row of `ExplainedCases.table`."""

    model: str
    fold: str
    dataset: str
    image: str
    row: int


@dataclass(frozen=True)
class OneMap:
    stored: StoredMaps
    position: int

    @property
    def raw(self) -> Array:
        return self.stored.raw[self.position]

    @property
    def target(self) -> str:
        return self.stored.index.target[self.position]

    def layers(self, shape: Shape) -> Array:
        return self.stored.layers(self.position, shape)


class ExplainedCases:
    """A case is one trained model's prediction for one image."""

    def __init__(self, study: StoredStudy, run: Mapping[str, Any]) -> None:
        """`run` has the `stages` and the `pictures` of `run.json`."""
        self.study, root = study, study.root
        self._stages = [name for name in run["stages"] if name.startswith("maps/")]
        for name in (*self._stages, *run["pictures"].values()):
            if not (stage_path(root, name) / "index.csv").exists():
                raise FovealError(f"{root} lacks {name}. Run the study's command again.")
        folders = {model: root / name for model, name in run["pictures"].items()}
        self._pictures = {model: StoredPictures(path) for model, path in folders.items()}
        has_found = any(name.endswith(f"/{ALL_MASKS}") for name in run["stages"])
        masks = ALL_MASKS if has_found else GIVEN_MASKS
        self._masks = {model: StoredMasks(path.with_name(masks)) for model, path in folders.items()}
        self.originals = Originals(root, run, next(iter(self._pictures.values())))

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Give each image's `row`."""
        index = next(iter(self._pictures.values())).index[["dataset", "image"]]
        return index.assign(row=index.index)

    @cached_property
    def table(self) -> pd.DataFrame:
        """List the mistakes, from the worst on, then the cases with drawn signs or with a map."""
        tested = self.study.table(PREDICTIONS).merge(self.rows)
        keys = list(tested[CASE_KEYS].itertuples(index=False, name=None))
        firsts = [next(iter(self._maps.get(key, {}).values()), None) for key in keys]
        tested["explained"] = [first is not None for first in firsts]
        tested["target"] = [one.target if one else "" for one in firsts]
        tested["id"] = [fingerprint(key)[:10] for key in keys]
        drawn = set(self.drawn_signs[CASE_KEYS].itertuples(index=False, name=None))
        tested["has_signs"] = [key in drawn for key in keys]
        rows = pd.concat(
            self._judged(name, own) for name, own in tested.groupby("model", sort=False)
        )
        rows = rows[rows.explained | rows.mistake | rows.has_signs]
        rows = rows.sort_values("id")  # the id is a fixed shuffle
        worst = rows[rows.mistake].sort_values(["severity", "confidence"], ascending=False)
        rows = pd.concat([worst, rows[~rows.mistake]])
        # Models take turns, so that each keeps its worst cases where room is short.
        rows["for_signs"] = rows.has_signs & ~rows.mistake
        ranks = ["mistake", "for_signs", "explained"]
        rows["turn"] = rows.groupby(["model", *ranks]).cumcount()
        return rows.sort_values([*ranks, "turn"], ascending=[False] * 3 + [True], kind="stable")

    @cached_property
    def drawn_signs(self) -> pd.DataFrame:
        """Return the rows of `sign_images.csv` whose pictures the folder has."""
        rows = self.study.table(SIGN_IMAGES, sham="")
        kept = [file for file in rows.picture.unique() if (self.study.root / file).is_file()]
        return rows[rows.picture.isin(kept)]

    def methods(self, model: str) -> pd.DataFrame:
        """Return each method's `kind`, `same_as` and `advice`, from the best to the controls."""
        rows = self.study.table(FOCUS, model=model).drop_duplicates("method").set_index("method")
        advice = (
            self.study.table(RANKING, model=model).drop_duplicates("method").set_index("method")
        )
        rows = rows.loc[
            advice.index.intersection(rows.index, sort=False).union(rows.index, sort=False)
        ]
        rows = rows.assign(advice=advice.advice).fillna({"advice": ""})
        return rows.sort_values("kind", ascending=False, kind="stable")[
            ["kind", "same_as", "advice"]
        ]

    def maps(self, case: CaseRow) -> dict[str, OneMap]:
        return self._maps.get((case.model, case.fold, case.dataset, case.image), {})

    def masks(self, case: CaseRow) -> dict[str, Array]:
        """Return the masks on the model's input, with a joined structure only in its parts."""
        stored, joined = self._masks[case.model], self.study.joins
        positions = stored.positions.get(case.row, {})
        return {name: stored.coverage[at] for name, at in positions.items() if name not in joined}

    def automatic(self, case: CaseRow) -> dict[str, float]:
        """Return the certainty of each of the case's masks that Foveal made."""
        return self._masks[case.model].automatic.get(case.row, {})

    def seen(self, case: CaseRow) -> Array:
        """Return the picture as the model saw it."""
        return self._pictures[case.model].pictures[case.row]

    def geometry(self, case: CaseRow) -> Geometry:
        return self._pictures[case.model].geometry(case.row)

    @cached_property
    def outline_colors(self) -> dict[str, Color]:
        return outline_colors(self.study)

    def _judged(self, model: str, rows: pd.DataFrame) -> pd.DataFrame:
        task = self.study.task(model)
        return with_mistakes(task, rows.assign(group=task.label_groups(rows.label)))

    @cached_property
    def _maps(self) -> dict[tuple[str, ...], dict[str, OneMap]]:
        return maps_by_case(self.study.root, self._stages)


def maps_by_case(root: Path, stages: Iterable[str]) -> dict[tuple[str, ...], dict[str, OneMap]]:
    """Return the maps of these stages, by a case's `CASE_KEYS` and then by method."""
    found: dict[tuple[str, ...], dict[str, OneMap]] = defaultdict(dict)
    for stage in stages:
        _, model, fold, method = stage.split("/")
        stored = StoredMaps(stage_path(root, stage))
        for position, entry in enumerate(stored.index.itertuples()):
            key = model, fold.removeprefix("fold-"), entry.dataset, entry.image
            found[key][method] = OneMap(stored, position)
    return found
