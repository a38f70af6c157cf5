"""The one door between a stored study and all that is made to be shared."""

import re
from collections import defaultdict
from functools import cached_property
from pathlib import PureWindowsPath  # it reads both kinds of separator
from typing import Any

import pandas as pd

from foveal.digests import fingerprint
from foveal.evidence.decisions.evidence import DECISION_NAMED_READERS, DECISION_RATERS, Decisions
from foveal.evidence.design.tables import ASSUMPTIONS, NOTES, SPLITS
from foveal.evidence.stored import DATASETS, StoredStudy
from foveal.findings.decide import FINDINGS
from foveal.findings.mailing.identifying import Identifying, is_local
from foveal.findings.mailing.messages import LOCAL_FILE, Messages, stored_parts
from foveal.findings.tabulate import add_findings
from foveal.models.card import IN_MEMORY
from foveal.private import HIDDEN
from foveal.rating.report.numbered import with_numbers
from foveal.report.key import Key
from foveal.store import migrate
from foveal.store.pictures import StoredPictures
from foveal.store.tables import Table

_MODELS = "model", "model_a", "model_b", "plain"
_GROUPS = "group", "group_a", "group_b"
_SENTENCES = "note", "sentence", "reason", "remedy"
#: No report shows these, but some count their different values.
_IDS = "patient", "same_patient", "other_patient", "case"
_PATHS = "source", "checkpoint", "weights", "backbone", "ratings", "decisions"
_NETWORK = "a local network"
_IN_A_SENTENCE = {"backbone": _NETWORK, "weights": LOCAL_FILE, "checkpoint": LOCAL_FILE}


class MailedStudy(StoredStudy):
    """It gives tables and settings with numbers in place of names, unless names are asked for.

    The report, the figures, the files for submission and the notebook's view read only this.
    """

    def __init__(self, stored: StoredStudy, *, show_names: bool = False) -> None:
        super().__init__(stored.root, stored.settings, stored.versions, stored.run)
        self.stored, self.shows_names, self.key = stored, show_names, Key(stored.root)
        images = stored.table(SPLITS).drop_duplicates(["dataset", "image"])
        self._images = images.sort_values(["dataset", "image"])
        #: The number of each data set's image.
        self.cases = {
            (one.dataset, one.image): self.key.number("case", one.image, one.dataset)
            for one in self._images.itertuples()
        }
        self._models, self._datasets = dict[str, str](), dict[str, str]()
        self._groups = dict[tuple[str, str], str]()
        self._identifying = Identifying(stored)
        if not show_names:
            self._choose_stand_ins()
            self.settings = self._settings()

    def shown_model(self, name: str) -> str:
        return self._models.get(name, name)

    def shown_dataset(self, name: str) -> str:
        return self._datasets.get(name, name)

    def shown_group(self, column: str, name: str) -> str:
        return self._groups.get((column, name), name)

    def shown_id(self, stored_id: str) -> str:
        """The explorer's stored id is a digest of a file's name, so it could confirm a guess."""
        return fingerprint(stored_id, self._salt)[:10]

    def stored_names(self, model: str, dataset: str = "") -> tuple[str, str]:
        models = {shown: name for name, shown in self._models.items()}
        datasets = {shown: name for name, shown in self._datasets.items()}
        return models.get(model, model), datasets.get(dataset, dataset)

    def shown(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the rows of any stored table, with each column treated by its name."""
        if self.shows_names or rows.empty:
            return rows
        new: dict[str, Any] = {}
        for name, cells in rows.items():
            if name in _MODELS:
                new[name] = cells.replace(self._models)
            elif name == "dataset":
                new[name] = cells.replace(self._datasets)
            elif name == "image":
                images = zip(rows.dataset.tolist(), cells.tolist(), strict=True)
                new[name] = [f"case {self.cases.get(image, '')}" for image in images]
            elif name in _IDS:
                new[name] = cells.map({cell: self.shown_id(cell) for cell in cells.unique()})
            elif name in _GROUPS and (column := rows.get("column", rows.get("by"))) is not None:
                new[name] = list(map(self.shown_group, column, cells))
            elif name in _SENTENCES:
                new[name] = cells.map({one: self._messages.replaced(one) for one in cells.unique()})
        return rows.assign(**new)

    def save_key(self) -> None:
        files = self._files()
        for one in self._images.itertuples():
            file = files.get((one.dataset, one.image), "")
            self.key.number("case", one.image, one.dataset, patient=one.patient, file=file)
        self.key.save()

    def _whole(self, table: Table) -> pd.DataFrame:
        if table in self.frames:
            return self.frames[table]
        rows = self.stored.table(table)
        if self.shows_names:
            return rows
        has_readers = len(self.stored.table(DECISION_RATERS))
        if table is FINDINGS and (self._models or self._datasets or self._groups or has_readers):
            add_findings(self)  # their sentences name them
            return self.frames.setdefault(FINDINGS, FINDINGS.empty())
        if table is NOTES:
            rows = self._worded(rows, "note")
        elif table is ASSUMPTIONS:
            rows = self._worded(rows, "sentence")
        elif table in Decisions.tables:
            rows = migrate.without_named_readers(rows, self.run)
            named = self.stored.table(DECISION_NAMED_READERS)
            rows = self.shown(with_numbers(rows, named, self.key))
        else:
            rows = self.shown(rows)
        return self.frames.setdefault(table, rows)

    def _choose_stand_ins(self) -> None:
        settings, key, identifying = self.stored.settings, self.key, self._identifying
        for name in self._all_datasets:
            if key.has("dataset", name) or identifying.names_a_file(name):
                self._datasets[name] = key.stand_in("dataset", name, taken=self._all_datasets)
        models = [model["name"] for model in settings["models"]]
        for name in filter(identifying.names_a_models_file, models):
            self._models[name] = key.stand_in("model", name, taken=models)
        for column, group in identifying.groups():
            self._groups[column, group] = key.stand_in("group", group, column)
        if self._datasets:
            self._groups |= {("dataset", name): shown for name, shown in self._datasets.items()}

    def _settings(self) -> dict[str, Any]:
        settings = _without_paths(self.stored.settings)
        if self._identifying.names_a_file(settings["title"]):
            settings["title"] = ""
        for dataset in settings["datasets"]:
            dataset["name"] = self.shown_dataset(dataset["name"])
        for model in settings["models"]:
            model["datasets"] = list(map(self.shown_dataset, model["datasets"]))
            model |= {k: self.shown_model(model[k]) for k in ("name", "remedy_for") if k in model}
        hidden = {column for column, _ in self._groups}
        for column in hidden & set(bands := settings.get("subgroups", {}).get("bands", {})):
            bands[column] = HIDDEN
        return settings

    def _worded(self, rows: pd.DataFrame, column: str) -> pd.DataFrame:
        """Reword warnings or assumptions, each about a model or about some data sets."""
        abouts, sentences, names = [], [], self._datasets | self._models
        for row in rows.to_dict("records"):
            about, own = row["about"], stored_parts(row)
            subjects = [about] if about in names else about.split(", ")
            abouts.append(", ".join(names.get(name, name) for name in subjects))
            cases = {
                name: f"case {self.cases[found[0]]}"
                for name in own[1::2]
                if len(found := [(s, name) for s in subjects if (s, name) in self.cases]) == 1
            }
            sentences.append(self._messages.said(own, cases))
        rows = rows.drop(columns="parts", errors="ignore")
        return rows.assign(about=abouts, **{column: sentences}) if len(rows) else rows

    @cached_property
    def _messages(self) -> Messages:
        settings, names = self.stored.settings, dict[str, str]()
        for part in (*settings["datasets"], *settings["models"]):
            for key in (key for key in _PATHS if _is_path(key, part.get(key))):
                for name in (part[key], PureWindowsPath(part[key]).name):
                    if PureWindowsPath(name).suffix or not self._identifying.is_harmless(name):
                        names[name] = _IN_A_SENTENCE.get(key, HIDDEN)
        for (_, image), number in self.cases.items():
            names[image] = HIDDEN if image in names else f"case {number}"
        names |= {name: name for name in self._all_datasets}
        return Messages(names | self._datasets | self._models)

    @cached_property
    def _all_datasets(self) -> list[str]:
        sources = [dataset["name"] for dataset in self.stored.settings["datasets"]]
        return list(dict.fromkeys([*self.stored.table(DATASETS).dataset, *sources]))

    @cached_property
    def _salt(self) -> str:
        return fingerprint(list(self.cases))

    def _files(self) -> dict[tuple[str, str], str]:
        """Find each image's file by its digest, and among copies by its name."""
        if not (folder := self.root / next(iter(self.run["pictures"].values()))).exists():
            return {}
        paths, files = defaultdict(list), {}
        for path, digest in self.run.get("input_hashes", {}).items():
            paths[digest].append(path)
        for one in StoredPictures(folder).index.itertuples():
            name = re.sub(r"^(\.\./)+|#\d+$", "", one.image)
            copies = paths[one.file_sha256]
            called = [path for path in copies if path.replace("\\", "/").endswith(name)]
            files[one.dataset, one.image] = next(iter(called or copies), "")
        return files


def _is_path(key: str, value: object) -> bool:
    if not isinstance(value, str) or not value:
        return False
    if key == "backbone":
        return is_local(value)
    if key in _PATHS:
        return key != "weights" or value not in ("pretrained", "random")
    # The options of a backbone or of a plug-in's method can hold one too.
    return bool(re.match(r"[/\\~]|\.\.?[/\\]|\w:[/\\]", value) or re.search("path|file|dir$", key))


def _without_paths(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _without_paths(own, name) for name, own in value.items()}
    if isinstance(value, list):
        return [_without_paths(own, key) for own in value]
    if _is_path(key, value):
        if key != "backbone":
            return HIDDEN
        return IN_MEMORY + _NETWORK if value.startswith(IN_MEMORY) else _NETWORK
    return value
