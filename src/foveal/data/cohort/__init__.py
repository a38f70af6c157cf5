"""All images of a study, with their patients, labels and masks."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import pandas as pd

from foveal.data.cohort.labeling import Labeling, describe_labels, read_labels
from foveal.data.cohort.linking import linked_groups
from foveal.data.images import Code
from foveal.data.patient_ids import patient_key
from foveal.data.pixels import PixelSettings
from foveal.data.records import Record
from foveal.digests import file_hash, fingerprint
from foveal.errors import raise_all, suggest
from foveal.spelling import usual_spellings
from foveal.tasks import Task

#: A warning, after the data set or the model that it concerns.
Note = tuple[str, str]


class DatasetSettings(PixelSettings):
    source: Path
    name: str = ""
    role: Literal["internal", "external"] = "internal"
    #: Whether an id here means another person than the same id in another data set.
    own_patient_ids: bool | Literal["per-site"] = False
    #: For these two, None stands for what the folder's layout implies.
    mask_codes: dict[str, list[Code]] | None = None
    leave_out: tuple[str, ...] | None = None
    #: Whether a few gray levels in a mask stand for partial cover, and not for structures.
    soft_masks: bool = False

    def id_prefix(self, record: Record) -> str:
        """Return what keeps this record's patient id apart from the same id elsewhere."""
        if self.own_patient_ids == "per-site":
            return f"{self.name}/{record.dataset}/"
        return f"{self.name}/" if self.own_patient_ids else ""


@dataclass(frozen=True)
class Cohort:
    """`records[i]`, `sources[i]` and `images.loc[i]` describe one image: its row."""

    task: Task
    records: list[Record]
    sources: list[DatasetSettings]
    images: pd.DataFrame
    hashes: dict[Path, str]
    #: What reading the sources brought up. The rows with a problem are missing above.
    problems: list[str]
    notes: list[Note]
    #: What was guessed about each folder, for the user to confirm.
    guesses: list[Note] = field(default_factory=list)
    #: For each source without labels, that fact and its remedy.
    unlabeled: dict[str, str] = field(default_factory=dict)

    @property
    def labels_sentence(self) -> str:
        """Say how the labels were read."""
        known = self.images.label[self.images.label != ""]
        return describe_labels(self.task, known) if len(known) else "The images have no labels."

    @property
    def structures(self) -> list[str]:
        return sorted({structure for record in self.records for structure in record.annotated})

    def given_maps(self, rows: Iterable[int]) -> list[str]:
        """Return the methods whose maps the manifests list for these images."""
        return list(dict.fromkeys(name for row in rows for name in self.records[row].maps))

    def of(self, names: tuple[str, ...]) -> pd.DataFrame:
        """Return the images of these data sets, or all images if none is named."""
        known = dict.fromkeys([*self.images.source, *self.images.dataset])
        raise_all(
            [f"There is no data set '{n}'. {suggest(n, known)}" for n in names if n not in known]
        )
        chosen = self.images.source.isin(names) | self.images.dataset.isin(names)
        return self.images[chosen] if names else self.images


def cohort_of(
    found: list[tuple[Record, DatasetSettings]],
    task: Task | None,
    finding: str = "",
    classes: Sequence[str] = (),
) -> Cohort:
    """Hash the files, read the labels and group the patients. No image is decoded.

    Without a `task`, the labels decide. If they are one finding's flags, `finding` is its name.
    `classes` are the names that the models give to their outputs.
    """
    records, sources = [record for record, _ in found], [source for _, source in found]
    listed = ((r.path, r.valid_area, *r.masks.values(), *r.maps.values()) for r in records)
    paths = list({path for own in listed for path in own if path})
    with ThreadPoolExecutor() as pool:
        hashes = dict(zip(paths, pool.map(_digest, paths), strict=True))
    labeling = read_labels(records, task, finding, classes)
    images = _table(found, hashes, labeling)
    notes = [("labels", note) for note in labeling.warnings]
    problems = [
        f"{records[row].origin}: the data set '{records[row].dataset}' already has an image "
        f"'{records[row].image}'. Give the data sets different names."
        for row in images.index[images.duplicated(["dataset", "image"])][:1]
    ]
    return Cohort(labeling.task, records, sources, images, hashes, problems, notes)


def _digest(path: Path) -> str:
    try:
        return file_hash(path)
    except OSError:
        return f"unreadable {path}"  # the check of the images reports it, beside all others


def _patients(found: list[tuple[Record, DatasetSettings]]) -> list[str]:
    """Return each image's patient.

    Ids that differ only in letter case, punctuation or leading zeros are one patient's.
    """
    ids, keys = [], []
    for record, source in found:
        scope = source.id_prefix(record)
        ids.append(scope + record.unit)
        keys.append((scope, patient_key(record.patient)) if record.patient else None)
    spelling = usual_spellings(own for own, key in zip(ids, keys, strict=True) if key)
    usual = {key: spelling[own] for own, key in zip(ids, keys, strict=True) if key}
    return [usual[key] if key else own for own, key in zip(ids, keys, strict=True)]


def picture_id(record: Record, file_id: str) -> str:
    """Return a digest that changes with the file, and with how it becomes a picture."""
    scale = [record.pixel_range] if record.pixel_range else []
    is_whole_file = not (record.frame or record.crop or scale)
    return file_id if is_whole_file else fingerprint(file_id, record.frame, record.crop, *scale)


def _table(
    found: list[tuple[Record, DatasetSettings]],
    hashes: dict[Path, str],
    labeling: Labeling,
) -> pd.DataFrame:
    task, labels = labeling.task, labeling.labels
    images = pd.DataFrame(
        {
            "source": source.name,
            "dataset": record.dataset,
            "image": record.image,
            "patient": patient,
            "has_patient": bool(record.patient),
            "eye": record.eye,
            "label": label,
            "split": record.split,
            "external": source.role == "external" or record.split == "external",
            "masks": "+".join(record.annotated),
            "file_sha256": hashes[record.path],
            "frame": record.frame or 0,
            "sha256": picture_id(record, hashes[record.path]),
        }
        for (record, source), label, patient in zip(found, labels, _patients(found), strict=True)
    )
    images["label_group"] = task.label_groups(images.label)
    # Rows that are marked external among internal ones are a data set of their own.
    mixed = images.groupby("dataset").external.transform("nunique") > 1
    images.loc[mixed & images.external, "dataset"] += "-external"
    # Copies of one file, and its frames, stay together like one patient's images.
    return images.assign(group=linked_groups(images.patient, images.file_sha256))
