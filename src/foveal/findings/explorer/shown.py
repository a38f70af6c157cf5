"""Packed cases are stored with their names. A page gets them with the study's stand-ins."""

from typing import Any

from foveal.findings.explorer.pack import Packed
from foveal.findings.mailing.study import MailedStudy


def shown_description(study: MailedStudy, described: dict[str, Any]) -> dict[str, Any]:
    return described | {
        "areas": [(study.shown_dataset(name), area) for name, area in described["areas"]],
        "models": [one | {"name": study.shown_model(one["name"])} for one in described["models"]],
    }


def shown_case(study: MailedStudy, columns: list[str], case: Packed) -> Packed:
    """`columns` are those that form subgroups."""
    stored, blobs = case
    entry: dict[str, Any] = stored | {
        "id": study.shown_id(stored["id"]),
        "number": study.cases[stored["dataset"], stored["image"]],
        "file": stored["image"] if study.shows_names else "",
        "model": study.shown_model(stored["model"]),
        "dataset": study.shown_dataset(stored["dataset"]),
        "columns": list(map(study.shown_group, columns, stored["columns"])),
    }
    del entry["image"]
    return entry, {entry["id"] if k == stored["id"] else k: blob for k, blob in blobs.items()}
