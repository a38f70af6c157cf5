"""`foveal.open_results`: a finished results folder as a Python object. It needs no torch."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from numbers import Integral
from pathlib import Path

import numpy as np
import pandas as pd

from foveal.errors import FovealError, suggest
from foveal.evidence.design.tables import PREDICTIONS
from foveal.evidence.kinds import KINDS
from foveal.evidence.stored import StoredStudy
from foveal.findings.decide import FINDINGS
from foveal.findings.explorer.cases import ExplainedCases
from foveal.findings.gate import gate_text, passed
from foveal.findings.mailing.study import MailedStudy
from foveal.findings.ranking import RANKING
from foveal.findings.summary import findings_text, summary_for_notebook
from foveal.findings.tabulate import OWN_TABLES, complete_older_folder
from foveal.heatmaps.result import Heatmaps
from foveal.report.wording import listed
from foveal.store.folder import read_run

_SHOWN = 8
_FOR_ALL = 'For maps of all tested images, run again with heatmaps.sample = "all".'


class StoredTables(Mapping[str, pd.DataFrame]):
    """Every stored table by its name. Each is read when it is asked for.

    A table that Foveal no longer makes is given as its file has it.
    """

    def __init__(self, study: StoredStudy) -> None:
        declared = (*OWN_TABLES, *(table for kind in KINDS for table in kind.tables))
        self._study, self._declared = study, {table.name: table for table in declared}

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self:
            hint = (
                "The table 'left_out' says why." if name in self._declared else suggest(name, self)
            )
            raise KeyError(f"This study has no table '{name}'. {hint}")
        if name not in self._declared:
            path = self._study.root / "tables" / f"{name}.csv"
            return pd.read_csv(path, keep_default_na=False, na_values=[""])
        return self._study.table(self._declared[name]).copy()

    def __contains__(self, name: object) -> bool:
        return name in list(self)

    def __iter__(self) -> Iterator[str]:
        files = sorted(path.stem for path in (self._study.root / "tables").glob("*.csv"))
        stored = {*files, *(table.name for table in self._study.frames)}
        return (name for name in dict.fromkeys([*self._declared, *files]) if name in stored)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"Tables: {', '.join(self)}"


class Audit:
    """What `foveal.audit` and `foveal.open_results` return."""

    def __init__(self, study: StoredStudy, *, show_names: bool = False) -> None:
        self._study, self._show_names = study, show_names
        #: The results folder, and the report in it.
        self.folder, self.report = study.root, study.root / "report.html"
        self.tables = StoredTables(study)

    @property
    def passed(self) -> bool:
        """Return whether every model clearly meets every requirement, on every data set.

        Where none was given, the default requirements of accuracy count.
        """
        return passed(self._study)

    @property
    def recommended(self) -> str | None:
        """Return the heatmap method to use, or None. The first model and data set decide.

        It raises a FovealError if that method fails for another of them.
        """
        rows = list(self._study.table(FINDINGS, question="method").itertuples())
        if not rows or rows[0].rule != "recommended":
            return None
        method = str(rows[0].answer)
        for row in rows[1:]:
            own = self._study.table(RANKING, model=row.model, dataset=row.dataset, method=method)
            is_passed_over = own.empty and row.rule == "recommended"
            if is_passed_over or own.advice.isin(["avoid", "no-gain"]).any():
                raise FovealError(
                    f"No one method is recommended: {method} suits {rows[0].model} on "
                    f"{rows[0].dataset}, but not {row.model} on {row.dataset}. For each one's, "
                    """read tables["ranking"].query("advice == 'use'")."""
                )
        return method

    def maps(
        self, images: Iterable[str | int] | str | int | None = None, *, model: str | None = None
    ) -> Heatmaps:
        """Return the stored maps of the named images, as the model saw them.

        Args:
            images: The report's case numbers, or names from the tables' column `image`, with or
                without their folders. By default 8 that have maps, the worst mistakes first.
            model: By default the study's first.
        """
        cases = ExplainedCases(self._study, read_run(self.folder))
        rows, known = cases.table[cases.table.explained], list(cases.table.model.unique())
        if model is not None and model not in known:
            raise FovealError(f"There are no maps of a model '{model}'. {suggest(model, known)}")
        rows = rows[rows.model == (model or known[0])].drop_duplicates(["dataset", "image"])
        if images is None:
            return self._heatmaps(cases, rows.head(_SHOWN))
        if not (names := [images] if isinstance(images, str | int) else list(images)):
            raise FovealError("images is empty. Name at least one, or leave it out.")
        rows = pd.concat(
            self._numbered(rows, int(one))
            if isinstance(one, Integral)
            else _named(rows, str(one), self._study.table(PREDICTIONS).image)
            for one in names
        )
        return self._heatmaps(cases, rows)

    def _numbered(self, rows: pd.DataFrame, number: int) -> pd.DataFrame:
        numbers = [self._mailed.cases[key] for key in zip(rows.dataset, rows.image, strict=True)]
        if number not in numbers:
            is_case = number in self._mailed.cases.values()
            hint = _FOR_ALL if is_case else "Choose one from the report."
            raise FovealError(f"No map was drawn for case {number}. {hint}")
        return rows.iloc[[numbers.index(number)]]

    def _caption(self, case: pd.Series) -> str:
        name = f"Case {self._mailed.cases[case.dataset, case.image]}"
        if self._show_names:
            name = case.image.rpartition("/")[2]
        if self._study.settings["synthetic"]:
            name += " (synthetic)"
        target = case.target if case.target != case.predicted else ""
        facts = {"label": case.label, "predicted": case.predicted, "maps explain": target}
        said = ", ".join(f"{word} {value}" for word, value in facts.items() if value)
        return f"{name}: {said}" if said else name

    @cached_property
    def _mailed(self) -> MailedStudy:
        """Return the study without names, because a notebook saves what it shows and is shared."""
        return MailedStudy(self._study, show_names=self._show_names)

    def _heatmaps(self, cases: ExplainedCases, rows: pd.DataFrame) -> Heatmaps:
        each = [cases.maps(case) for case in rows.itertuples()]
        keys = [
            key for key in cases.methods(rows.model.iloc[0]).index if all(key in m for m in each)
        ]
        seen = [cases.seen(case) for case in rows.itertuples()]
        task, shape = self._study.task(rows.model.iloc[0]), seen[0].shape[:2]

        def column(key: str, name: str) -> np.ndarray:
            return np.array([own[key].stored.index[name][own[key].position] for own in each])

        approximate = [key for key in keys if "error" in each[0][key].stored.index]
        return Heatmaps(
            passes={key: column(key, "passes") for key in approximate},
            estimated_error={key: column(key, "error") for key in approximate},
            color_layers={key: np.stack([own[key].layers(shape) for own in each]) for key in keys},
            raw={key: np.stack([own[key].raw for own in each]) for key in keys},
            empty={key: column(key, "empty") for key in keys},
            ambiguous={key: column(key, "ambiguous") for key in keys},
            layer={key: layer for key in keys if (layer := str(column(key, "layer")[0]))},
            targets=task.target_numbers(rows.target),
            probabilities=rows.reindex(columns=task.columns).to_numpy(float),
            pictures=np.stack(seen),
            explains=list(rows.target),
            captions=[self._caption(case) for _, case in rows.iterrows()],
            controls=frozenset(cases.methods(rows.model.iloc[0]).query("kind == 'control'").index),
        )

    def __repr__(self) -> str:
        findings = findings_text(self._mailed, with_path=self._show_names)
        return f"{findings}\n\n{gate_text(self._mailed)}".strip()

    def _repr_html_(self) -> str:
        return summary_for_notebook(self._mailed)


def open_results(folder: str | Path, *, show_names: bool = False) -> Audit:
    """Open the results folder of `foveal.audit`, `foveal run` or `foveal demo`.

    With `show_names`, the summary and the maps' captions name files. The tables always do.
    """
    study = StoredStudy.open(Path(folder).expanduser().absolute())
    complete_older_folder(study)
    return Audit(study, show_names=show_names)


def _named(rows: pd.DataFrame, name: str, tested: pd.Series) -> pd.DataFrame:
    """Look the name up among all `tested` images, so that none with a map stands in for it."""
    is_whole = (tested == name).any()
    meant = [name] if is_whole else tested[tested.str.endswith(f"/{name}")].unique().tolist()
    if len(meant) > 1:
        raise FovealError(f"Several images are called '{name}'. Give {listed(meant, 'or')}.")
    if (found := rows[rows.image.isin(meant)]).empty:
        hint = _FOR_ALL if meant else suggest(name, rows.image, otherwise="")
        raise FovealError(f"No map was drawn for an image '{name}'. {hint}".strip())
    return found
