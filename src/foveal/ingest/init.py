"""`foveal init`: write a manifest and a study file for a folder."""

import json
from importlib.resources import files
from pathlib import Path

from foveal.data.manifest.label_columns import FINDING
from foveal.data.tables import column_name
from foveal.errors import FovealError, raise_all
from foveal.ingest.layouts.sheet import Hints
from foveal.ingest.listing import Listing
from foveal.ingest.manifests import manifest_text
from foveal.ingest.sources import default_name, list_source, manifest_in
from foveal.tasks import Regression
from foveal.tasks.settings import TaskSettings


def initialize(folder: Path, out: Path, hints: Hints, task: TaskSettings) -> Listing:
    """Write the manifest and the study file.

    What is unclear stays empty in the manifest, and is among the listing's problems.
    """
    if not folder.is_dir():
        raise FovealError(f"{folder} is not a folder. Give the folder that holds the images.")
    name = default_name(folder)
    listing = list_source(folder, dataset=name, hints=hints, label=task.label, kind=task.kind)
    if listing.choices and not listing.chosen:
        raise FovealError(listing.no_labels)
    if listing.patient_question:  # the manifest's empty column of patients would answer it
        raise_all([listing.patient_question, *filter(None, [listing.no_labels])])
    task = _settled(task, listing)
    if not listing.records:
        raise_all(
            [*listing.problems, *listing.notes] or [f"{folder} holds only masks, and no images."]
        )
    label = FINDING + listing.finding if listing.finding else column_name(task.label) or "label"
    manifest = manifest_text(listing.records, out, name, label)
    texts = {"manifest.csv": manifest, "study.toml": _study(listing, name, task)}
    if not hints and manifest_in(folder.resolve()) == out.resolve() / "manifest.csv":
        del texts["manifest.csv"]  # it is the one that was just read
    raise_all(
        [
            f"{out / file} exists, and may hold your edits. Remove it, or choose another --out."
            for file, text in texts.items()
            if (out / file).exists() and (out / file).read_bytes() != text.encode()
        ]
    )
    out.mkdir(parents=True, exist_ok=True)
    for file, text in texts.items():
        (draft := out / f".{file}.draft").write_bytes(text.encode())
        draft.replace(out / file)
    return listing


def _settled(task: TaskSettings, listing: Listing) -> TaskSettings:
    """Add what the layout knows to the task.

    A measured value and a finding keep their names, for the maps.
    """
    if not (chosen := listing.chosen):
        label = "" if any(record.findings for record in listing.records) else task.label
        return TaskSettings(kind=task.kind or listing.usual_kind, label=label)
    kind = task.kind or chosen.kind
    if listing.finding:
        return TaskSettings(kind=kind, label=FINDING + listing.finding)
    return TaskSettings(kind=kind, label=chosen.name if kind == Regression.kind else "")


def _study(listing: Listing, name: str, task: TaskSettings) -> str:
    def toml(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)  # JSON's strings and lists are TOML's too

    codes = ", ".join(f"{key} = {toml(values)}" for key, values in listing.mask_codes.items())
    template = (files("foveal.ingest") / "new-study.toml").read_text(encoding="utf-8")
    return template.format(
        preset=toml("own-maps" if any(record.maps for record in listing.records) else "quick"),
        name=toml(name),
        kind=f"kind = {toml(task.kind)}" if task.kind else '# kind = "ordinal"',
        label=f"label = {toml(task.label)}" if task.label else '# label = "age"',
        crop=("" if listing.is_fundus else "# ") + "crop_to_field = true",
        join=f"join = {{ lesions = {toml(listing.has_lesions)} }}"
        if len(listing.has_lesions) > 1
        else '# join = { lesions = ["hemorrhages", "exudates"] }',
        leave_out=toml(listing.leave_out),
        mask_codes=f"mask_codes = {{ {codes} }}"
        if codes
        else "# mask_codes = { disc = [1, 2], cup = [2] }",
    )
