"""Turn the images and masks of `foveal.audit` into records.

Those in memory are saved as files, with all that bears on their pixels, and are then read as any
other file is.
"""

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import ExifTags, Image, ImageOps, PngImagePlugin

from foveal.api.cells import as_array, cells, one_for_each
from foveal.data.formats.base import is_deep, reading
from foveal.data.formats.common import WAS_JPEG, CommonFile
from foveal.data.images import read_image, to_rgb
from foveal.data.manifest import choice
from foveal.data.manifest.label_columns import has_role
from foveal.data.patient_ids import patient_id
from foveal.data.records import EYE_NAMES, SPLIT_NAMES, Record
from foveal.data.tables import column_name
from foveal.errors import FovealError, collecting, raise_all
from foveal.ingest.layouts.folder import split_of
from foveal.spelling import usual_spellings
from foveal.store.folder import claim

_SMALLEST = 8
_ORIENTATION = ExifTags.Base.Orientation
_SAVED = re.compile(r"[0-9a-f]{32}\.(png|tif)")


class SavedInputs:
    """The folder `inputs`. A file is named after its pixels, so a later call overwrites none."""

    def __init__(self, out: Path) -> None:
        self._out, self.folder = out, out.absolute() / "inputs"
        self._waiting: dict[Path, Image.Image] = {}

    def add(self, image: Image.Image) -> Path:
        """Return the image's future path. Its `info` may hold only what `_write` saves."""
        palette = image.getpalette() if image.mode == "P" else ""
        about = f"{image.mode}{image.size}{palette}{image.info or ''}"
        digest = hashlib.sha256(about.encode() + image.tobytes()).hexdigest()
        path = self.folder / f"{digest[:32]}.{'tif' if image.mode in ('F', 'I') else 'png'}"
        self._waiting[path] = image
        if len(self._waiting) >= 64:
            self.save()
        return path

    def save(self) -> None:
        with claim(self._out) as results:
            for path in (path for path in self._waiting if not path.exists()):
                self.folder.mkdir(exist_ok=True)
                with results.replacing(f"{self.folder.name}/{path.name}") as draft:
                    _write(self._waiting[path], draft, path.suffix)
        self._waiting.clear()

    def keep_only(self, records: Iterable[Record]) -> None:
        used = {path for record in records for path in (record.path, *record.masks.values())}
        for path in self.folder.glob("*"):
            if _SAVED.fullmatch(path.name) and path not in used:
                path.unlink()


def _write(image: Image.Image, path: Path, suffix: str) -> None:
    if suffix == ".tif":
        image.save(path, "tiff", exif=b"", compression="tiff_deflate")
        return
    notes = PngImagePlugin.PngInfo()
    if WAS_JPEG in image.info:
        notes.add_text(WAS_JPEG, "yes")
    image.save(path, "png", exif=image.info.get("exif", b""), pnginfo=notes, compress_level=1)


def list_images(
    images: list[Any],
    masks: Any,
    patients: Any,
    columns: Any,
    saved: SavedInputs,
    coded: Collection[str] = (),
) -> tuple[Path, list[Record]]:
    """Return the folder that the images' names start at, and a record without a label for each.

    `coded` names the structures that have mask codes.
    """
    count, problems, records = len(images), list[str](), list[Record]()
    by_structure = _named_lists("masks", masks, '{"disc": [...]}')
    drawn = {name: one_for_each(f"masks['{name}']", own, count) for name, own in by_structure}
    others = {
        n: cells(n, own, count) for n, own in _named_lists("columns", columns, '{"sex": [...]}')
    }
    if taken := [
        n for n in others if n == "label" or (has_role(n) and n not in ("eye", "dataset", "split"))
    ]:
        raise FovealError(f"columns has '{taken[0]}', which is no further column. Leave it out.")
    ids = [""] * count if patients is None else cells("patients", patients, count)
    paths = {i: _absolute(one) for i, one in enumerate(images) if _is_path(one)}
    root = Path(os.path.commonpath([p.parent for p in paths.values()])) if paths else saved.folder
    first, spelled = dict[Path, int](), usual_spellings(ids)
    for i, image in enumerate(images):
        with collecting(problems, f"images[{i}]: "):
            if i in paths and not paths[i].is_file():
                raise FovealError(f"{image} is not a file. Give the path of each image.")
            if i in paths and first.setdefault(paths[i], i) != i:
                raise FovealError(f"{image} is also images[{first[paths[i]]}]. Remove one.")
            own = {name: values[i] for name, values in others.items()}
            files = {n: _mask_file(n, m[i], saved, n in coded) for n, m in drawn.items()}
            number = f"image-{i:0{len(str(count - 1))}}"
            name = paths[i].relative_to(root).as_posix() if i in paths else number
            record = Record(
                dataset=own.pop("dataset", "") or (root.name if paths else "") or "images",
                image=name,
                path=paths.get(i) or _image_file(image, saved),
                label="",
                origin=f"images[{i}]",
                patient=patient_id(spelled[ids[i]]),
                eye=choice(own.pop("eye", ""), "eye", EYE_NAMES),
                split=choice(own.pop("split", ""), "split", SPLIT_NAMES) or split_of(Path(name)),
                masks={n: path for n, path in files.items() if path},
                columns=own,
            )
            records.append(record)
    raise_all(problems)
    saved.save()
    return root, records


def _named_lists(name: str, given: Any, example: str) -> list[tuple[str, Any]]:
    if given is not None and not isinstance(given, Mapping | pd.DataFrame):
        raise FovealError(f"{name} must give each list a name, as in {name}={example}.")
    named = [] if given is None else [(column_name(str(key)), own) for key, own in given.items()]
    if len({key for key, _ in named if key}) < len(named):
        raise FovealError(f"Each entry of {name} needs a name of its own, as in {example}.")
    return [(key.removeprefix("mask_") if name == "masks" else key, own) for key, own in named]


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _absolute(path: Any) -> Path:
    return Path(os.path.normpath(Path(path).expanduser().absolute()))


def _image_file(image: Any, saved: SavedInputs) -> Path:
    if not isinstance(image, Image.Image):
        image = _from_array(image)
    elif path := _misread_file(image):
        return path
    return saved.add(
        _with_orientation(image, _without_metadata(image) if is_deep(image) else to_rgb(image))
    )


def as_picture(image: Any) -> Image.Image:
    """Return a path, a PIL image or an array as an audit reads it: upright, in 8-bit RGB."""
    if _is_path(image):
        if not _absolute(image).is_file():
            raise FovealError(f"{image} is not a file. Give the path of each image.")
        return read_image(_absolute(image))
    if not isinstance(image, Image.Image):
        return to_rgb(_from_array(image))
    path = _misread_file(image)
    return read_image(path) if path else to_rgb(ImageOps.exif_transpose(image))


def _misread_file(image: Image.Image) -> Path | None:
    """Return an opened image's file, if Pillow has misread it and the user has not changed it."""
    name = getattr(image, "filename", "")
    if image.format in ("JPEG", "MPO") or not name or not (path := _absolute(name)).is_file():
        return None
    if not (file := CommonFile(path)).needs_its_file:
        return None
    with reading(path), Image.open(path) as fresh:
        if file.frames == 1 and fresh.tobytes() == image.tobytes():
            return path
    if not file.misleads_pillow:
        return None
    raise FovealError(
        f"Pillow misreads the 16-bit file {path}, and this image is a changed copy or one page of "
        "it. Save the picture as a 16-bit PNG with another library, and give that path."
    )


def _without_metadata(image: Image.Image) -> Image.Image:
    """Return a copy that can be saved without loss, and has no metadata but its transparency."""
    if image.mode.startswith("I;16"):
        return Image.fromarray(np.asarray(image).astype(np.uint16))
    can_be_saved = image.mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I", "F")
    bare = image.copy() if can_be_saved else image.convert("RGBA")
    bare.info = {key: value for key, value in bare.info.items() if key == "transparency"}
    return bare


def _with_orientation(given: Image.Image, bare: Image.Image) -> Image.Image:
    """Give `bare` the EXIF orientation of `given`. The reader of files follows and states it."""
    if (orientation := given.getexif().get(_ORIENTATION, 1)) not in range(2, 9):
        return bare
    exif = Image.Exif()
    exif[_ORIENTATION] = orientation
    bare.info["exif"] = exif.tobytes()
    return _without_metadata(ImageOps.exif_transpose(bare)) if bare.mode in ("F", "I") else bare


def _from_array(image: Any) -> Image.Image:
    pixels = as_array(image)
    if not isinstance(pixels, np.ndarray):
        raise FovealError(f"it is a {type(image).__name__}. Give a path, a PIL image or an array.")
    is_gray = pixels.shape[2:] in ((), (1,))
    if pixels.dtype != np.uint8 and not (pixels.dtype == np.uint16 and is_gray):
        raise FovealError(
            f"it holds {pixels.dtype} values. Give the image before any normalization: a uint8 "
            "array from 0 to 255, a gray uint16 array, a PIL image or a path. Give your own "
            "transform as preprocess."
        )
    plain = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    if (
        plain.ndim < 2
        or plain.shape[2:] not in ((), (3,), (4,))
        or min(plain.shape[:2]) < _SMALLEST
    ):
        raise FovealError(
            f"its shape is {pixels.shape}. An image is (height, width, 3), or (height, width) if "
            "it is gray. Put the colors last, and a single image into a list."
        )
    return Image.fromarray(plain)


def _mask_file(name: str, mask: Any, saved: SavedInputs, is_coded: bool) -> Path | None:
    if _is_path(mask) and str(mask):
        if not (path := _absolute(mask)).is_file():
            raise FovealError(f"its {name} mask {mask} is not a file. Use None for a missing mask.")
        return path
    if pd.api.types.is_scalar(mask) and (pd.isna(mask) or mask == ""):
        return None
    if isinstance(mask, Image.Image):
        bare = _without_metadata(mask)
        if mask.format in ("JPEG", "MPO") or "jfif" in mask.info:
            bare.info[WAS_JPEG] = "yes"
        return _misread_file(mask) or saved.add(_with_orientation(mask, bare))
    values = np.squeeze(as_array(mask))
    is_color = values.dtype == np.uint8 and values.shape[2:] in ((2,), (3,), (4,))
    if is_color or (values.dtype == np.uint16 and values.ndim == 2 and values.max() > 255):
        return saved.add(Image.fromarray(values))
    if values.ndim != 2 or values.dtype.kind not in "biuf":
        raise FovealError(
            f"its {name} mask has the shape {values.shape}. Give a path, None, or an array of the "
            "shape (height, width)."
        )
    if not 0 <= values.min() <= values.max() <= 255:
        raise FovealError(f"its {name} mask must hold values from 0 to 1, or from 0 to 255.")
    if is_coded:
        return saved.add(Image.fromarray(values.round().astype(np.uint8)))
    if 1 < values.max() < 16 and len(levels := np.unique(values)) > 2:
        raise FovealError(
            f"its {name} mask holds the numbers {', '.join(f'{v:g}' for v in levels[:4])}, as if "
            "for several structures. Give each structure a mask of its own, as in mask == 2."
        )
    if values.max() <= 1 and (values % 1).any():
        return saved.add(Image.fromarray(values.astype(np.float32)))
    levels = values * 255 if values.max() <= 1 else values.round()
    return saved.add(Image.fromarray(levels.astype(np.uint8)))
