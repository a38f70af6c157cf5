"""What a checkpoint says of the input with which it was trained."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from foveal.data.geometry import shape_of, size_of
from foveal.errors import FovealError
from foveal.models.declared import Source, Statement
from foveal.models.input_settings import given_input
from foveal.models.processor import UNFOLLOWED

_SIZES = "img_size", "input_size", "image_size"
_OF_TIMM = "input_size", "mean", "std", "crop_pct", "crop_mode", "interpolation"


def saved_with(path: Path, arguments: Mapping[str, Any], backbone: str) -> Iterator[Statement]:
    """Yield what the trainer's arguments in the file say, and then timm's config.json beside it."""
    if "crop_pct" in arguments:  # timm's trainer, where None stands for the backbone's own
        import timm

        usual = timm.get_pretrained_cfg(str(arguments.get("model")).removeprefix("timm/"))
        given = {key: value for key, value in arguments.items() if value not in (None, "")}
        arguments = {key: getattr(usual, key, None) for key in _OF_TIMM} | given
    yield Source.STORED, _of_torchvision(arguments) or of_timm(arguments)
    yield Source.STORED, of_timm(_config_beside(path, backbone))


def of_timm(said: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that repeat how timm prepares a test image.

    Another trainer may mean something else by these names, so a value that cannot be is left out.
    """
    size, found = next(filter(None, map(said.get, _SIZES)), None), dict[str, Any]()
    with suppress(FovealError):
        found |= given_input(list(size)[-2:] if isinstance(size, list | tuple) else size)
    if all(isinstance(said.get(key), list | tuple) for key in ("mean", "std")):
        with suppress(FovealError):
            found |= given_input(mean=said["mean"], std=said["std"])
    if said.get("interpolation") in ("bilinear", "bicubic", "lanczos", "nearest"):
        found["interpolation"] = said["interpolation"]
    if not ("size" in found and (share := said.get("crop_pct"))):
        return found
    if (mode := said.get("crop_mode")) == "border":
        return found | {UNFOLLOWED: "timm's crop_mode 'border'"}
    frame = [int(side / share) for side in shape_of(found["size"])]
    resize = "stretch" if mode == "squash" else "cover"
    return found | {
        "resize": resize,
        "resize_to": size_of((frame[0], frame[1])),
        "round_crop": True,
    }


def _of_torchvision(said: Mapping[str, Any]) -> dict[str, Any]:
    """Return the crop that the arguments of torchvision's reference trainer describe."""
    if not ((size := said.get("val_crop_size")) and (frame := said.get("val_resize_size"))):
        return {}
    crop = {"resize": "cover", "resize_to": frame, "round_crop": True}
    return of_timm({"img_size": size, "interpolation": said.get("interpolation")}) | crop


def _config_beside(path: Path, backbone: str) -> Mapping[str, Any]:
    """Read the file only if it is about this backbone, since the name is a common one."""
    try:
        config = json.loads(path.with_name("config.json").read_text(encoding="utf-8"))
        architecture, said = config["architecture"], config["pretrained_cfg"]
    except (OSError, ValueError, LookupError, TypeError):
        return {}
    return said if architecture == backbone.removeprefix("timm/").partition(".")[0] else {}
