"""All that Foveal knows of its earlier formats. Other modules see only today's.

What is read is converted in memory, so opening a folder never changes it. Only a rerun does. Two
releases called themselves 0.1.0. The first recorded no assumptions, and the second did.
"""

import hashlib
import json
import re
import sqlite3
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat
from pydantic_core import to_jsonable_python
from safetensors import SafetensorError, safe_open

from foveal.digests import fingerprint
from foveal.errors import FovealError
from foveal.options import Options
from foveal.stats.arrays import Array

if TYPE_CHECKING:
    from foveal.data.cohort import Cohort

# Results folders

#: Warnings did not keep names apart from their text. These starts of them hold no name.
_SAFE_START = re.compile(
    r"\d+ of \d+ images? [^:]*"
    r"|\d+ images? (are|is) \w+ duplicates[^:]*"
    r"|\d+ patients? (ids? )?(have|has|are|is) (in )?several [a-z ]+"
    r"|\d+ patients? of the DICOM headers \w+ several ids in the study"
    r"|\d+ files? (have|has) an extension that Foveal does not \w+ as an image"
    r"|\d+ pair\(s\) of near duplicates lie in two parts of a split"
    r"|Images with the same patient id in their headers lie in two parts of a split"
    r"|The splits of this folder's earlier run are drawn anew"
    r"|\d+ (image|mask|file)s? (have|has) no \w+"
    r"|(Class is confounded with|The labels are numbers|The data's own splits are not used).*"
    r"|(Every frame of a volume|The attached \w+ are|After mask_threshold).*"
)
#: The sentences of a decision study that named readers, with the rest of their cell.
_NAMED_READERS = r"(Left out, for (?:giving|lack of) [^:]*|cases that reader answered)[:.] .*"


def settings(stored: dict[str, Any], root: Path) -> dict[str, Any]:
    """Return the settings of this folder's `run.json`, with the keys that came later."""
    models = [m | {"ratings_scale": m.get("ratings_scale", [0, 4])} for m in stored["models"]]
    models = [m if "task" in m else m | {"task": _classes(m["name"], root)} for m in models]
    return stored | {"models": models}


def _classes(model: str, root: Path) -> dict[str, Any]:
    """Return a model's task. The first release had only classes, and kept them in the tables."""
    paths = [root / "tables" / f"{name}.csv" for name in ("predictions", "evaluations")]
    if not all(path.exists() for path in paths):
        return {}
    tables = (pd.read_csv(path, dtype=str, keep_default_na=False) for path in paths)
    predictions, tested = (rows[rows.model == model] for rows in tables)
    scores = predictions.filter(regex="^p_")
    classes = [name.removeprefix("p_") for name in scores if scores[name].ne("").any()]
    return {"outputs": classes, "positive": max(tested.positive, default="")}


def sources(run: Mapping[str, Any], root: Path) -> list[str]:
    """Return the data sets' full paths. If none were stored, they may start beside the folder."""
    return list(run.get("sources", [str(root.resolve().parent)]))


def stage_folder(parent: Path, name: str, escaped: str) -> Path:
    """Return the folder for a part of a stage's name. 0.1.0 did not escape such names."""
    return parent / (name if name != escaped and (parent / name).is_dir() else escaped)


def methods_that_passed(root: Path, model: str) -> set[str]:
    """Return the methods that passed the scorecard, in a folder from before the ranking."""
    if (root / "tables/ranking.csv").exists() or not (root / "tables/scorecard.csv").exists():
        return set()
    card = pd.read_csv(root / "tables/scorecard.csv", dtype=str, keep_default_na=False)
    passed = (card.faithful == "True") & (card.sane == "True") & (card.verdict != "undetermined")
    return set(card.method[passed & (card.model == model)])


def table(name: str, rows: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """Return a table of this folder with the columns that came later."""
    if name == "datasets" and "n_without_patient" not in rows:
        pattern = r"^(\d+) of \d+ images have no patient id"
        notes = _warnings(folder)
        counts = notes.note.str.extract(pattern)[0].set_axis(notes.about).dropna().astype(int)
        return rows.assign(n_without_patient=[counts.get(one, 0) for one in rows.dataset])
    if name == "notes" and "parts" not in rows:
        return rows.assign(parts=[json.dumps([_nameless_warning(note)]) for note in rows.note])
    if name == "assumptions" and "parts" not in rows:
        layout = "Foveal guessed how the folder is laid out. See tables/assumptions.csv."
        nameless = rows.sentence.mask(rows.topic == "layout", layout)
        return rows.assign(parts=[json.dumps([sentence]) for sentence in nameless])
    return rows


def without_named_readers(rows: pd.DataFrame, run: Mapping[str, Any]) -> pd.DataFrame:
    """Return an attached decision study's table without the readers that its sentences name."""
    if "sources" in run:
        return rows
    return rows.replace(_NAMED_READERS, r"\1. The folder tables says who.", regex=True)


def outdated_warning(root: Path) -> str:
    """Return a warning if the first release wrote the folder's tables, and else nothing."""
    if (root / "tables" / "assumptions.csv").exists():
        return ""
    return (
        "An earlier Foveal wrote these tables. It did not record its assumptions, and some of its "
        "formulas have been corrected since. Run the study's command again to update them. A model "
        "is trained again only if its splits leaked or its result may be wrong."
    )


def refuse_burned_in_text(root: Path) -> None:
    """Stop if the folder holds pictures with burned-in text, of which 0.1.0 only warned."""
    if _warnings(root / "tables").note.str.contains("that text is burned in").any():
        raise FovealError(
            f"{root} holds pictures whose DICOM header says that text is burned in, which may name "
            "the patient. So does its report.html. Run the study again with a crop, as in "
            "--crop top=0.08. If you have looked, and the text names nobody, add "
            "--allow-burned-in-text to this command."
        )


def _warnings(tables: Path) -> pd.DataFrame:
    if not (path := tables / "notes.csv").is_file():
        return pd.DataFrame(columns=["about", "note"], dtype=str)
    return pd.read_csv(path, dtype=str, keep_default_na=False).fillna("")


def _nameless_warning(note: str) -> str:
    if not (start := _SAFE_START.match(note)):
        return "This warning may name files, so it is only in tables/notes.csv."
    return note if start[0] == note else f"{start[0]}. The rest is in tables/notes.csv."


# Reader studies and their analyses

#: Temporary views hide the tables of the same name, and are not written to the file.
_READER_STUDY_1 = """
    CREATE TEMP VIEW cases AS SELECT *, 0 AS pixels FROM main.cases;
    CREATE TEMP VIEW images AS SELECT *, '' AS detail FROM main.images;
    CREATE TEMP VIEW items AS SELECT *, '' AS arm, 1 AS sitting FROM main.items;
"""
_RETIRED_WORDS = "come_back", "keep_theirs", "next_file", "not_saved", "washout"


def reader_study(database: sqlite3.Connection, version: int) -> None:
    """Make an open study of this version read like one of today."""
    if version == 1:
        database.executescript(_READER_STUDY_1)


def raters_words(stored: dict[str, str]) -> dict[str, str]:
    """Return the words of a study's texts without those that no page shows any more."""
    return {word: text for word, text in stored.items() if word not in _RETIRED_WORDS}


def is_analysis_of_moved_study(run: Mapping[str, Any], source: Path) -> bool:
    """Tell by the name alone, for an analysis that stored a study's path and not its id."""
    (path, digest), *_ = run["input_hashes"].items()
    return digest is None and not Path(path).exists() and Path(path).name == source.resolve().name


# Models

_SGD, _HEADS = "SGD keeps its momentum", "both heads are heads"
#: What the second release put among a model's inputs, where the first had made it wrongly.
_CORRECTIONS = (), (_SGD,), (_HEADS,), (_SGD, _HEADS), ("the folder's weights",)
#: What `note_models` found before the first rerun.
_NOTED = ".foveal/before-upgrade.json"
#: Stands for the assumptions of a model that the first release trained.
UNRECORDED_TRAINING = {
    "weights": "An earlier Foveal trained this model. It did not record where the starting "
    "weights and the normalization came from, or the precision of the training."
}
NO_GUIDANCE = (
    "Foveal no longer trains with training.guidance, which did not remove shortcuts. Such a model "
    "runs only in the folder that holds it, with the same data and settings. To train without "
    "guidance, remove that key. To remove a cue, use preprocessing.blank_background, crop or "
    "blank_boxes."
)


def implied_options(backbone: str, assumptions: Mapping[str, str]) -> dict[str, Any]:
    """Return the switch that came with pretrained weights, which earlier cards did not hold."""
    was_pretrained = "from the pretrained weights" in assumptions.get("weights", "")
    is_rescaling = backbone == "torchvision:inception_v3" and was_pretrained
    return {"transform_input": True} if is_rescaling else {}


def plain_heads(heads: Iterable[str], tensors: Container[str]) -> list[str]:
    """Return the stored heads without a hidden layer. The first release gave it to one of two."""
    return [head for head in heads if f"{head}.weight" in tensors]


def note_models(root: Path, run: Mapping[str, Any]) -> None:
    """Before a run replaces stamps of version 1, note what their models learned from.

    Such a stamp does not say how the files were read, and some were read wrongly. So the run makes
    all pictures again, and `EarlierModels` compares them.
    """
    if not (old := [path for path in root.glob("images/*/pictures") if _old_stamp(path)]):
        return
    pictures, sound = _noted(root)
    for file in (file for path in old for file in path.glob("pictures.npy")):
        pictures.update(map(_pixel_digest, np.load(file, mmap_mode="r")))
    models = (path for path in root.glob("models/*/fold-*") if _old_stamp(path))
    sound.update(_old_stamp(path) for path in models if _is_sound(path, run))
    draft = (root / _NOTED).with_suffix(".draft")
    draft.write_text(json.dumps({"pictures": [*pictures], "sound": [*sound]}))
    draft.replace(root / _NOTED)


class EarlierModels:
    """Tells which models with a stamp of version 1 need not be made again."""

    def __init__(self, root: Path, cohort: "Cohort") -> None:
        self._cohort = cohort
        self._pictures, self._sound = _noted(root)

    def holds(
        self, model: Path, inputs: Sequence[object], pictures: Iterable[Array], masks: list[object]
    ) -> bool:
        """Tell whether this model was made from these inputs, pictures and any guiding masks."""
        if (stamp := _old_stamp(model)) not in self._sound:
            return False
        return stamp in _possible_stamps(inputs, masks, self._cohort) and all(
            _pixel_digest(picture) in self._pictures for picture in pictures
        )


class Guidance(Options):
    """The settings of guided training, by which a study file finds its stored model."""

    structures: tuple[str, ...] = Field(min_length=1)
    weight: PositiveFloat = 1
    layer: str | None = None

    def masks(self, cohort: "Cohort", rows: Array, anatomy: Any) -> list[object]:
        """Return what stood in a stamp for these images' masks. `anatomy` is the study's."""
        found: list[object] = []
        for row in rows:
            record, codes = cohort.records[row], cohort.sources[row].mask_codes or {}
            parts = anatomy.parts_of(record.annotated)
            own = {part for name in self.structures for part in parts.get(name, ())}
            image = cohort.images.sha256[row], anatomy.mask_threshold
            for part in sorted(own & set(record.masks)):
                found.append((*image, cohort.hashes[record.masks[part]], codes.get(part)))
        return found


def _noted(root: Path) -> tuple[set[str], set[str]]:
    """Return the digests of the earlier pictures, and the stamps of models with no known fault."""
    noted = json.loads((root / _NOTED).read_bytes()) if (root / _NOTED).exists() else {}
    return set(noted.get("pictures", ())), set(noted.get("sound", ()))


def _old_stamp(stage: Path) -> str:
    """Return the digest in a stamp of version 1, and else nothing."""
    stamp = json.loads(path.read_bytes()) if (path := stage / "stage.json").exists() else {}
    return str(stamp["inputs"]) if stamp.get("format_version") == 1 else ""


def _pixel_digest(picture: Array) -> str:
    return hashlib.sha256(picture.tobytes()).hexdigest()[:16]


def _is_sound(model: Path, run: Mapping[str, Any]) -> bool:
    """Tell whether the model is free of the first release's faults in training and loading."""
    try:
        with safe_open(model / "model.safetensors", "numpy") as file:
            header, names = file.metadata() or {}, file.keys()
    except (OSError, SafetensorError):
        return False
    if "foveal_assumptions" in header:
        return True
    # Unless it belongs to the last finished run, the stored pictures may not be those that it saw.
    name, stages = unquote(model.parent.name), run["stages"] if run.get("complete") else {}
    if stages.get(f"models/{name}/{model.name}") != _old_stamp(model):
        return False
    own = next(one for one in run["settings"]["models"] if one["name"] == name)
    recipe = own["training"]
    lost_momentum = recipe["optimizer"] == "sgd" and recipe["schedule"] == "one-cycle"
    is_distilled = any("dist" in name for name in names)  # its second head counted as backbone
    return not (lost_momentum or is_distilled or own["checkpoint"])


def _possible_stamps(
    inputs: Sequence[object], masks: list[object], cohort: "Cohort"
) -> Iterator[str]:
    """Yield each digest that a stamp of version 1 could have for these inputs."""
    for *own, guiding in ([*inputs, masks], _with_files_read_anew([*inputs, masks], cohort)):
        for corrections, place in product(_CORRECTIONS, range(len(own) + 1)):
            yield fingerprint(*own[:place], *corrections, *filter(None, [guiding]), *own[place:])


def _with_files_read_anew(inputs: Sequence[object], cohort: "Cohort") -> Sequence[object]:
    """Return the inputs with the second release's ids for files that the first had misread."""
    ids = {}
    for record, today in zip(cohort.records, cohort.images.sha256, strict=True):
        ids[today] = fingerprint(cohort.hashes[record.path], "read anew")
        if record.frame or record.crop:
            ids[today] = fingerprint(ids[today], record.frame, record.crop)
    text = json.dumps(to_jsonable_python(inputs))
    return list(json.loads(re.sub("[0-9a-f]{64}", lambda id_: ids.get(id_[0], id_[0]), text)))
