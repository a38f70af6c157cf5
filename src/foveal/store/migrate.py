"""All that Foveal knows of its earlier formats. Other modules see only today's.

What is read is converted in memory, so opening a folder never changes it. Two releases called
themselves 0.1.0. The first recorded no assumptions, and the second did.
"""

import json
import re
import sqlite3
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from foveal.errors import FovealError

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


def settings(stored: dict[str, Any]) -> dict[str, Any]:
    """Return the settings of a `run.json`, with the keys that came later."""
    models = [{"ratings_scale": [0, 4]} | model for model in stored["models"]]
    return stored | {"models": models}


def sources(run: Mapping[str, Any], root: Path) -> list[str]:
    """Return the data sets' full paths. If none were stored, they may start beside the folder."""
    return list(run.get("sources", [str(root.resolve().parent)]))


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
