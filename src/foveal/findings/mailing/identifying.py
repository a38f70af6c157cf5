"""Decide which names of data sets, models and subgroups may identify someone."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import PureWindowsPath  # it reads both kinds of separator

from foveal.evidence.design.tables import DATA, IMAGE_GROUPS, SPLITS
from foveal.evidence.stored import StoredStudy
from foveal.store import migrate

#: Words that say nothing about anyone, also as the name of a folder.
_HARMLESS = """
    data dataset datasets set sets image images img photo photos picture pictures scan scans input
    inputs file files manifest label labels study cohort case cases patient patients eye eyes
    retina fundus oct phantom phantoms synthetic clinic hospital site camera other all internal
    external train training val validation test testing new old first second one two
    model models net network checkpoint weights best last final fold epoch own maps remedied
    left right male female unknown yes no under to and over
    drishti gs hrf fives refuge papila smdg idrid odir rfmid aptos messidor kermany eyepacs origa
    chaksu acrima rim airogs
"""
_HARMLESS_WORDS = frozenset(_HARMLESS.split())
_WORD = re.compile(r"[^\W\d_]+|\d+")
_ID_OR_DATE_HEADING = re.compile(
    r"(^|_)(id|uid|mrn|ssn|nhs|accession|serial|patient|subject|zip|postcode|address|phone|email"
    r"|date|time|dob|born)$|(^|_)(date|birth)|birth|(^|sur|first_?|last_?|full_?|patient_?)name$"
)
_ID_OR_DATE = re.compile(
    r"(?<![\d.])\d{5}|\d+[-./]\d\d?[-./]\d+|\d{4}[-/]\d\d\b|\d\d?/\d{4}|\d\.?[- ]\w{3,}[- ]\d{4}"
)
_FEWEST_PATIENTS = 3
_PATH = re.compile(r"\\|^~?/|\w/[^/\s]+/\w")
#: The name of a backbone in a library or on a hub, which is no path.
_PUBLISHED = re.compile(r"([\w-]+:)*\w[\w.+-]*(/[\w.+-]+)?")


def is_local(backbone: str) -> bool:
    return not _PUBLISHED.fullmatch(backbone)


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


class Identifying:
    """A name that the user chose is shown. One that is also a file's or a folder's name is not."""

    def __init__(self, study: StoredStudy) -> None:
        self._study = study
        labels = {word for label in study.table(DATA).label.unique() for word in _words(label)}
        self._harmless = _HARMLESS_WORDS | labels

    def is_harmless(self, name: str) -> bool:
        """Return whether it has only common words, classes, single letters and small numbers."""
        return not self._telling_words(name)

    def names_a_file(self, name: str) -> bool:
        """Return whether the study has a file or a folder of this name."""
        own = tuple(_words(name.removesuffix("-external")))
        return not self.is_harmless(name) and (own in self._file_names or bool(_PATH.search(name)))

    def names_a_models_file(self, name: str) -> bool:
        """A model without a name is called after its backbone, or else after its checkpoint."""
        model = self._study.model(name)
        if not is_local(model["backbone"]) and _is_called_after(name, model["backbone"]):
            return False
        files = (path for path in (model["backbone"], model["checkpoint"]) if path)
        return not self.is_harmless(name) and any(_is_called_after(name, path) for path in files)

    def groups(self) -> Iterator[tuple[str, str]]:
        """List each group that is an id or a date, is in a file's name, or is too rare."""
        groups = self._study.table(IMAGE_GROUPS)
        if groups.empty:
            return
        patients = self._study.table(SPLITS)[["dataset", "image", "patient"]].drop_duplicates()
        groups = groups[groups.column != "dataset"].merge(patients, "left")
        for column, own in groups.groupby("column"):
            sizes = own.groupby("group").patient.nunique().drop("unknown", errors="ignore")
            all_hidden = _ID_OR_DATE_HEADING.search(column) or any(map(self._is_id, sizes.index))
            for group, size in sizes.items():
                is_rare = size < _FEWEST_PATIENTS and not self.is_harmless(group)
                if all_hidden or is_rare or _PATH.search(group):
                    yield column, group

    def _is_id(self, value: str) -> bool:
        return bool(_ID_OR_DATE.search(value) or self._telling_words(value) & self._private_words)

    def _telling_words(self, name: str) -> set[str]:
        words = set(_words(name)) - self._harmless
        return {word for word in words if not re.fullmatch(r"[a-z]|\d\d?", word)}

    @cached_property
    def _file_names(self) -> set[tuple[str, ...]]:
        study = self._study
        sources = [dataset["source"] for dataset in study.settings["datasets"]]
        sources += migrate.sources(study.run, study.root)
        paths = [*study.run.get("input_hashes", ()), *sources]
        names = {name for path in paths for name in re.split(r"[/\\]", str(path))}
        stems = {name.rpartition(".")[0] for name in names}
        return {tuple(_words(name)) for name in names | stems}

    @cached_property
    def _private_words(self) -> set[str]:
        splits = self._study.table(SPLITS)
        ids = " ".join([*splits.patient.unique(), *splits.image.unique()])
        return {*_words(ids), *(word for name in self._file_names for word in name)}


def _is_called_after(name: str, path: str) -> bool:
    stem = _words(PureWindowsPath(path).name.rpartition(":")[2].partition(".")[0])
    return bool(stem) and _words(name)[: len(stem)] == stem
