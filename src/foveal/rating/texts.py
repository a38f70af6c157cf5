"""The words that raters see."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import create_model

from foveal.data.tables.toml_files import read_toml
from foveal.errors import FovealError, raise_all, suggest
from foveal.options import Options, validated
from foveal.rating.phases import PHASES
from foveal.report.html import package_text
from foveal.store import migrate

TEXTS_FILE = "texts.toml"
#: The file's sections: `language`, one for each phase, `diagnoses` and `words`.
Texts = dict[str, Any]


def default_texts() -> str:
    """Return the English file. It has every phase's texts, so one translation serves them all."""
    phases = "\n".join(phase.texts for phase in PHASES.values())
    return package_text("foveal.rating", TEXTS_FILE).replace("# <each phase's texts>\n", phases)


def read_texts(path: Path) -> Texts:
    """What the file leaves out stays in English."""
    merged = tomllib.loads(default_texts())
    known = list(merged["words"])
    sections: Texts = {"language": str} | {p.name: p.texts_type for p in PHASES.values()}
    sections |= {"diagnoses": dict[str, str], "words": dict[str, str]}
    fields: Texts = {name: (kind, ...) for name, kind in sections.items()}
    written = read_toml(path, "a reader study's texts")
    try:
        for key, value in written.items():
            both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = merged[key] | value if both_tables else value
        texts = validated(create_model("Texts", __base__=Options, **fields), merged).model_dump()
        unknown = [word for word in migrate.raters_words(texts["words"]) if word not in known]
        raise_all([f"unknown word '{word}'. {suggest(word, known)}" for word in unknown])
    except FovealError as error:
        raise FovealError(f"{path}: {error}") from None
    return texts
