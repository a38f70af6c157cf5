"""Write the masks, the manifest, the table of outcomes and the contact sheets."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from foveal import __version__
from foveal.data.cohort import picture_id
from foveal.data.decoded import Decoded
from foveal.data.pixels import PixelSettings
from foveal.data.reading import read_all
from foveal.data.records import ADDED_MASKS, AUTOMATIC_EYE, Record
from foveal.digests import file_hash
from foveal.errors import counted
from foveal.ingest.files import visible_files
from foveal.models.threads import yielding_cores
from foveal.pipeline.segment.learning import learn_and_mark, structure_to_learn
from foveal.pipeline.segment.masks import MASKS, ImageMasks
from foveal.pipeline.segment.sheet import write_sheets
from foveal.pipeline.segment.source import Source, read_source, relative
from foveal.pipeline.stages.found import FoundStage, Outcome, Search
from foveal.progress import Reporter
from foveal.segmentation.mask_files import Mark, mark_of
from foveal.segmentation.names import STRUCTURES, lacking, standard_name
from foveal.store.columns import share, text
from foveal.store.common_columns import IMAGE, STRUCTURE
from foveal.store.described import describe_columns
from foveal.store.folder import ResultsFolder, claim, read_run, set_aside
from foveal.store.tables import Table

MANIFEST = "manifest.csv"
OUTCOMES = Table(
    "masks",
    "image and structure, from the least certain image on",
    *(IMAGE, STRUCTURE, text("outcome", "`automatic`, `declined`, `corrected` or `given`")),
    share("certainty", "It orders the masks for a check, and is no probability"),
    text("reason", "Why it was declined"),
    text("file", "The mask. If it was declined, the file to draw"),
)
_KIND = "masks"


@yielding_cores()
def segment_source(
    path: Path, out: Path, pixels: PixelSettings, learn: Sequence[str], reporter: Reporter
) -> pd.DataFrame:
    """Fill the folder, and return the table `OUTCOMES`. A person's masks there are kept."""
    source = read_source(path, pixels, out, reporter)
    learn = [structure_to_learn(name, source.records) for name in dict.fromkeys(learn)]
    with claim(out, _KIND) as folder:
        hashes = read_all(
            Reporter(), "", source.records, lambda r: file_hash(source.records[r].path)
        )
        images = [ImageMasks(folder, *pair) for pair in zip(source.records, hashes, strict=True)]
        images = _without_codes(images, source, reporter)
        declined = [dict[str, str]() for _ in images]
        for name in learn:
            for row, reason in learn_and_mark(name, images, reporter).items():
                declined[row][name] = reason
        found = _find_and_save(images, learn, reporter)
        records, cells, entries = [], [], list[dict[str, Any]]()
        for row, image in enumerate(images):
            own = list(_outcomes(image, found[row].declined | declined[row]))
            entries += [entry | {"row": row} for entry in own]
            cells.append(_cells(image, own, found[row].eye, source.rows[row]))
            masks = {one["structure"]: out / one["file"] for one in own if not one["reason"]}
            masks = {name: file for name, file in masks.items() if name not in image.record.absent}
            records.append(
                replace(image.record, masks=masks, eye=image.record.eye or found[row].eye)
            )
        outcomes = _least_certain_first(pd.DataFrame(entries))
        _write_manifest(folder, source, source.with_cells(cells), reporter)
        OUTCOMES.replace(outcomes.drop(columns="row"), folder.root / str(OUTCOMES))
        write_sheets(folder, records, outcomes, reporter)
        describe_columns(folder.root)
        _warn_of_unused(folder, records, reporter)
        folder.write_run(read_run(out, _KIND) | {"complete": True})
    return outcomes.drop(columns="row")


def _without_codes(
    images: list[ImageMasks], source: Source, reporter: Reporter
) -> list[ImageMasks]:
    """Copy the masks that are read with `mask_codes` as plain ones, which the new ones are too."""
    if not (codes := source.settings.mask_codes):
        return images

    def copied(row: int) -> ImageMasks:
        record, copies = images[row].record, {}
        files = Decoded(record, codes)
        coded = [*record.masks, "valid_area"] if record.valid_area else list(record.masks)
        for name in (name for name in coded if name in codes):
            copies[name] = path = images[row].path(name, "given")
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(files.mask(None if name == "valid_area" else name) > 0).save(path)
        valid_area = copies.pop("valid_area", record.valid_area)
        plain = replace(record, masks=record.masks | copies, valid_area=valid_area)
        return replace(images[row], record=plain)

    plain = list(read_all(reporter, "Copying the coded masks", source.records, copied))
    reporter.say("The new manifest lists plain copies of them. Run it without mask_codes.")
    return plain


def _find_and_save(
    images: Sequence[ImageMasks], learned: Sequence[str], reporter: Reporter
) -> dict[int, Outcome]:
    searches = {}
    for row, one in enumerate(images):
        structures = lacking(STRUCTURES, [*one.given, *learned])
        searches[row] = Search(one.record, picture_id(one.record, one.file_sha256), structures)
    records = [one.record for one in images]
    (found := FoundStage(images[0].folder, records, searches)).make(reporter)
    outcomes = found.outcomes

    def save(row: int) -> None:
        for name, mask in found.masks(row).items():
            images[row].put(name, mask, Mark(outcomes[row].certainty[name]))
        for name in outcomes[row].declined:
            images[row].put(name, None, Mark(0))

    list(read_all(reporter, "Saving the masks", records, save))
    return outcomes


def _outcomes(image: ImageMasks, declined: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    """Yield an entry for each structure that the image has a mask of, or that was declined."""
    record, root = image.record, image.folder.root
    saved = (path.name for path in (root / MASKS).glob("*") if image.path(path.name).exists())
    given = set(map(standard_name, image.given))
    for name in sorted(
        {*image.given, *declined, *(s for s in saved if standard_name(s) not in given)}
    ):
        path = record.masks.get(name) if name in image.given else image.path(name)
        entry = {"image": record.image, "structure": name, "certainty": np.nan, "reason": ""}
        entry["file"] = relative(path, root) if path else ""
        if path and (mark := mark_of(path)):
            yield entry | {"outcome": "automatic", "certainty": mark.certainty}
        elif name in image.given:
            yield entry | {"outcome": "given"}
        elif image.path(name).exists():
            yield entry | {"outcome": "corrected"}
        else:
            yield entry | {"outcome": "declined", "reason": declined[name]}


def _cells(
    image: ImageMasks, outcomes: Sequence[Mapping[str, Any]], eye: str, row: Mapping[str, str]
) -> dict[str, str]:
    """Return the cells that the manifest adds to the source's `row`, or changes."""
    record, cells = image.record, {}
    added = set(row.get(ADDED_MASKS, "").split("+")) - {""}
    for one in outcomes:
        name = one["structure"]
        if name not in record.absent:
            cells[f"mask_{name}"] = "" if one["reason"] else one["file"]
        if name not in record.annotated:
            added.add(name)
    if record.valid_area:
        cells["valid_area"] = relative(record.valid_area, image.folder.root)
    if not row.get("eye") or not record.eye:
        cells["eye"] = record.eye or eye
    if eye and not record.eye:
        cells[AUTOMATIC_EYE] = eye
    return cells | {ADDED_MASKS: "+".join(sorted(added))}


def _least_certain_first(outcomes: pd.DataFrame) -> pd.DataFrame:
    """Sort the images. Those in which all was declined lead, and a person's work comes last."""
    ranks = outcomes.certainty.fillna(outcomes.outcome.map({"corrected": 2, "declined": 3}))
    least = ranks.groupby(outcomes.row).transform("min").replace(3, -1)
    return outcomes.loc[least.sort_values(kind="stable").index]


def _write_manifest(folder: ResultsFolder, source: Source, text: bytes, reporter: Reporter) -> None:
    """Keep an edited manifest under another name, unless it is the source, and so is carried on."""
    path, written = folder.root / MANIFEST, read_run(folder.root, _KIND).get("manifest_sha256")
    is_source = source.manifest and source.manifest.resolve() == path.resolve()
    if path.exists() and path.read_bytes() != text and file_hash(path) != written and not is_source:
        reporter.say(
            f"You have edited {MANIFEST}. It is kept as {set_aside(path).name}. To carry edits on, "
            "give the edited manifest as the source."
        )
    with folder.replacing(MANIFEST) as draft:
        draft.write_bytes(text)
    about = {"versions": {"foveal": __version__}, "manifest_sha256": file_hash(path)}
    folder.write_run({"complete": False} | about)


def _warn_of_unused(folder: ResultsFolder, records: Sequence[Record], reporter: Reporter) -> None:
    """Name a person's files that no row lists, such as a correction that was saved as JPEG."""
    used = {path.resolve() for record in records for path in record.masks.values()}
    others = (path for path in visible_files(folder.root / MASKS) if path.resolve() not in used)
    unused = [relative(path, folder.root) for path in others if not mark_of(path)]
    for said in counted(unused, "of your files are not used"):
        reporter.say(
            f"Warning: {said} Save a correction as PNG, under the name that {OUTCOMES} gives. "
            "A mask that the source lists comes before it."
        )
