"""`foveal explain`: overlays, sheets and arrays for a few image files."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from foveal import __version__
from foveal.data.decoded import Decoded
from foveal.data.geometry import Geometry
from foveal.data.pixels import PixelSettings
from foveal.data.preprocessing import Preprocessing
from foveal.data.reading import THREADS
from foveal.data.records import Record
from foveal.digests import file_hash, fingerprint
from foveal.errors import raise_all
from foveal.evidence.design.tables import PROBABILITIES
from foveal.heatmaps.cams import GradCAM, GradCAMPlusPlus, LayerCAM
from foveal.heatmaps.choice import choose, trial_image
from foveal.heatmaps.engine import Explainer
from foveal.heatmaps.method import Method
from foveal.heatmaps.result import Heatmaps
from foveal.heatmaps.score_cam_fast import approximation
from foveal.ingest.files import check_names, image_files
from foveal.ingest.headers import with_headers
from foveal.ingest.listing import Listing
from foveal.models.assumptions import with_advice
from foveal.models.card import ModelCard
from foveal.models.files import weights_digest
from foveal.models.model import Model
from foveal.models.threads import yielding_cores
from foveal.progress import Reporter
from foveal.render.overlay import on_original
from foveal.render.sheet import Case, sheet
from foveal.stats.arrays import Array
from foveal.store.arrays import ArrayFile
from foveal.store.columns import flag, number, optional, text
from foveal.store.common_columns import IMAGE, PREDICTED
from foveal.store.described import describe_columns
from foveal.store.file_names import file_name
from foveal.store.folder import ResultsFolder, claim, read_run
from foveal.store.maps import ERROR, PASSES, TARGET
from foveal.store.pictures import GEOMETRY, geometry_cells
from foveal.store.tables import Table
from foveal.tasks import Task

EXPLAINED_FILES = Table(
    "index",
    "image that `foveal explain` drew",
    *(IMAGE, text("name", "The name of its overlays"), PREDICTED, TARGET, PROBABILITIES),
    *optional(number("probability", "probability", "The model's output for the target")),
    *(flag("empty_<method>", "The map is constant"), *GEOMETRY),
    *optional(*(replace(one, name=f"{one.name}_<method>") for one in (PASSES, ERROR))),
)
_USUAL = GradCAM(), GradCAMPlusPlus(), LayerCAM()
_PER_SHEET = 8
_LONGEST_OVERLAY = 1024
#: Without `reduce_jpeg`, so that overlays are drawn on all of the original's pixels.
_FULL_SIZE = Preprocessing()
_PARTS = ("overlays", "sheets", "maps")


@dataclass(frozen=True)
class Request:
    #: Without any, the usual ones are drawn as far as the model allows.
    methods: Sequence[Method]
    target: str | None = None
    layer: str | None = None
    precision: str = "auto"


def find_images(paths: Sequence[Path], pixels: PixelSettings) -> list[Record]:
    """Return a record for each file, or for each frame of a volume."""
    found = {path: image_files(path) if path.is_dir() else [path] for path in paths}
    raise_all(
        [f"{path} does not exist." for path in found if not path.exists()]
        + [f"{path} holds no images." for path, files in found.items() if not files]
    )
    distinct = dict.fromkeys(file for files in found.values() for file in files)
    check_names(distinct)
    records = [Record("", str(file), file, "", "") for file in distinct]
    return pixels.checked(with_headers(Listing("", records)).records)


@yielding_cores()
def explain_files(
    model: Model, files: list[Record], request: Request, out: Path, reporter: Reporter
) -> pd.DataFrame:
    """Write the folder, which replaces an earlier one only when it is whole. Returns its index."""
    card, rows = model.stored_card, list[dict[str, object]]()
    names, task = _distinct_names(files), card.own_task
    left_out: dict[str, str] = {}
    if not request.methods:
        choice = choose(model.using(task), _USUAL, trial_image(model), request.layer)
        request, left_out = replace(request, methods=choice.of(_USUAL)), choice.assumptions
    options = [{"name": method.name, **vars(method)} for method in request.methods]
    settings = vars(request) | {"methods": options, "model": card}
    with claim(out, "explanations") as folder:
        hashes = {path: file_hash(path) for path in {file.path for file in files}}
        seen = [(hashes[file.path], file.frame, file.crop) for file in files]
        inputs = fingerprint(weights_digest(model.weights()), settings, names, seen)
        with ExitStack() as stack:
            show = stack.enter_context(reporter.task("Explaining", len(files)))
            overlays, sheets, arrays = (
                stack.enter_context(folder.stage(p, inputs)) for p in _PARTS
            )
            pool = stack.enter_context(ThreadPoolExecutor(THREADS))
            for page, (maps, originals) in enumerate(_batches(model, files, request, pool), 1):
                cases, saving = [], []
                for i, (image, geometry) in enumerate(originals):
                    file, name = files[len(rows)], names[len(rows)]
                    layers = {key: stack[i] for key, stack in maps.color_layers.items()}
                    for key, own in layers.items():
                        path = overlays / file_name(f"{name}_{key}.png")
                        saving.append(pool.submit(_save_overlay, image, geometry, own, path))
                    row = {"image": file.image, "name": name} | _outcome(maps, i, task)
                    rows.append(row | geometry_cells(geometry))
                    caption = f"{name}: {maps.caption(i)}{_remarks(row, card)}"
                    cases.append(Case(caption, maps.pictures[i], layers))
                sheet(cases).save(sheets / f"sheet-{page:03}.png", compress_level=3)
                for future in saving:
                    future.result()
                for key in maps:
                    ArrayFile(arrays / file_name(f"{key}.npy")).append(maps[key], total=len(files))
                show(len(rows))
            EXPLAINED_FILES.write(index := pd.DataFrame(rows), arrays)
            _keep_earlier(folder, inputs, reporter)
        settings |= {"layers": maps.layer}
        assumed = (maps.assumptions | left_out) | {
            f"approximation {key}": approximation(
                key, index[f"passes_{key}"].to_numpy(), index[f"error_{key}"].to_numpy()
            )
            for key in maps.passes
        }
        run = {"complete": True, "settings": settings, "assumptions": assumed}
        describe_columns(folder.root)
        folder.write_run(run | {"foveal": __version__})
    for sentence in with_advice(assumed.values()):
        reporter.say(sentence)
    for key in maps:
        if empty := index[f"empty_{key}"].sum():
            reporter.say(f"Warning: {empty} of {len(index)} maps of {key} are empty.")
    return index


def _save_overlay(image: Image.Image, geometry: Geometry, layers: Array, path: Path) -> None:
    """Compress only runs, since a search for repeats takes long and finds few in a photograph."""
    on_original(image, geometry, layers).save(path, compress_type=zlib.Z_RLE)


def _keep_earlier(folder: ResultsFolder, inputs: str, reporter: Reporter) -> None:
    """Copy away the maps of another model, other images or other options."""
    others = [f for p in _PARTS if not folder.is_current(p, inputs) for f in folder.files_of(p)]
    if others:
        kept = folder.keep(others, read_run(folder.root, folder.kind))
        reporter.say(f"The maps that were in this folder are now in {kept}.")


def _batches(
    model: Model, files: list[Record], request: Request, pool: Executor
) -> Iterator[tuple[Heatmaps, list[tuple[Image.Image, Geometry]]]]:
    card = model.stored_card
    task, target = card.own_task, None
    if request.target is not None:
        target = task.target_names.index(task.target_named(request.target, "--target"))
    explainer = Explainer(model.using(task, request.precision), request.methods, request.layer)

    def read(file: Record) -> tuple[Array, tuple[Image.Image, Geometry]]:
        picture, geometry = (decoded := Decoded(file)).prepared(card.preprocessing)
        image = decoded.image(_FULL_SIZE)
        image.thumbnail((_LONGEST_OVERLAY, _LONGEST_OVERLAY), reducing_gap=1)
        return picture, (image, geometry)

    for start in range(0, len(files), _PER_SHEET):
        pictures, originals = zip(*pool.map(read, files[start : start + _PER_SHEET]), strict=True)
        yield explainer.explain(model.images(np.stack(pictures)), target), list(originals)


def _distinct_names(files: list[Record]) -> list[str]:
    """Return the files' names, numbered if two would be the same."""
    names = [file.path.stem + (f"-{file.frame:03}" if file.frame else "") for file in files]
    if max(Counter(name.casefold() for name in names).values()) == 1:
        return names
    return [f"{place:03}-{name}" for place, name in enumerate(names, start=1)]


def _outcome(maps: Heatmaps, i: int, task: Task) -> dict[str, object]:
    if task.has_probabilities:
        predicted = task.predict(maps.probabilities)[i]
        chances = dict(zip(task.columns, maps.probabilities[i], strict=True))
        chances["probability"] = maps.probabilities[i, maps.targets[i]]
    else:
        predicted, chances = f"{maps.outputs[i, 0]:.6g}", {}
    said = {"empty": maps.empty, "passes": maps.passes, "error": maps.estimated_error}
    facts = {f"{name}_{key}": each[i] for name in said for key, each in said[name].items()}
    return {"predicted": predicted, "target": maps.explains[i], **chances, **facts}


def _remarks(row: dict[str, object], card: ModelCard) -> str:
    agrees = card.own_task.is_claimed(str(row["target"]), str(row["predicted"]))
    said = "" if agrees else f", but called {row['predicted']}"
    return f"{said}. The model learned from synthetic images" if card.synthetic else said
