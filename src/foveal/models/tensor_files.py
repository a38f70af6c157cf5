"""Read the tensors of other people's checkpoints, without running pickled code."""

import pickle
import re
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from foveal.errors import FovealError

#: The keys that lead to a tensor, such as ("state_dict", "model.fc.weight").
Place = tuple[str, ...]

# Trainers store these beside the weights. Each is read as a stand-in, so none of its code runs.
_VALUES = {
    "argparse": "Namespace",
    "builtins": "dict float int list range slice str",
    "datetime": "date datetime timedelta timezone",
    "numpy": "dtype ndarray",
    "numpy._core.multiarray": "_reconstruct scalar",
    "numpy.core.multiarray": "_reconstruct scalar",
    "omegaconf.base": "ContainerMetadata Metadata",
    "omegaconf.dictconfig": "DictConfig",
    "omegaconf.listconfig": "ListConfig",
    "omegaconf.nodes": "AnyNode BooleanNode FloatNode IntegerNode StringNode",
    "pathlib": "Path PosixPath PurePosixPath PureWindowsPath WindowsPath",
    "pathlib._local": "Path PosixPath PurePosixPath PureWindowsPath WindowsPath",
    "torch.nn.modules.loss": " ".join(torch.nn.modules.loss.__all__),
    "torch.torch_version": "TorchVersion",
    "types": "SimpleNamespace",
    "typing": "Any",
}
_ARGUMENTS = "args", "hyper_parameters"
_DICTIONARIES = (
    "collections.defaultdict",
    "easydict.EasyDict",
    "lightning.fabric.utilities.data.AttributeDict",
    "lightning.pytorch.utilities.parsing.AttributeDict",
    "lightning_fabric.utilities.data.AttributeDict",
    "pytorch_lightning.utilities.parsing.AttributeDict",
    "yacs.config.CfgNode",
)


class _Ignored:
    state: Any = None

    def __init__(self, *_: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Dictionary:
    def __new__(cls, *_: Any) -> Any:
        return OrderedDict()  # torch's safe reader fills no other subclass of dict


_STAND_INS: list[Any] = [
    *((_Ignored, f"{home}.{name}") for home, names in _VALUES.items() for name in names.split()),
    *((_Dictionary, name) for name in _DICTIONARIES),
]


def read_tensors(path: Path) -> tuple[dict[Place, Tensor], dict[str, Any]]:
    """Return every tensor of a file, wherever a trainer nested it, and that trainer's arguments."""
    try:
        if path.suffix.lower() == ".safetensors":
            stored = load_file(path)
        else:
            with torch.serialization.safe_globals(_STAND_INS):
                stored = torch.load(path, map_location="cpu", weights_only=True)
        tensors = dict(_nested(stored, ()))
    except pickle.UnpicklingError as error:
        named = re.search(r"GLOBAL (\S+)", str(error))
        what = (
            f"holds pickled code ({named[1]})"
            if named
            else "holds pickled code or is not a checkpoint"
        )
        raise FovealError(
            f"{path} {what}, and Foveal never runs such code. "
            "Save only the weights: torch.save(model.state_dict(), path)."
        ) from None
    except (OSError, RuntimeError, EOFError, LookupError, ValueError, SafetensorError) as error:
        cause = str(error) or "it is empty or cut short. Copy it again."
        if "TorchScript" in cause:  # torch's own advice is to run the file's code
            cause = (
                "it is TorchScript, which is code. Save only the weights: "
                "torch.save(torch.jit.load(path).state_dict(), new_path)."
            )
        raise FovealError(f"{path} cannot be read as a checkpoint: {cause}") from None
    if not tensors:
        raise FovealError(f"{path} holds no weights. Save them with model.state_dict().")
    return tensors, _arguments(stored)


def _arguments(stored: object) -> dict[str, Any]:
    """Return the plain values in `args`, or in Lightning's `hyper_parameters`."""
    found = (stored.get(key) for key in _ARGUMENTS) if isinstance(stored, dict) else ()
    said = next((getattr(one, "state", one) for one in found if one is not None), None)
    if not isinstance(said, dict):
        return {}
    # Among a module's own arguments, `input_size` is more often a number of features.
    unsure = () if isinstance(stored, dict) and "args" in stored else ("input_size",)
    return {key: value for key, value in said.items() if key not in unsure and _is_plain(value)}


def _is_plain(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, int | float | str)


def _nested(stored: object, place: Place) -> Iterator[tuple[Place, Tensor]]:
    if isinstance(stored, Tensor) and place:
        yield place, stored
    elif isinstance(stored, dict | list | tuple):
        for key, value in stored.items() if isinstance(stored, dict) else enumerate(stored):
            yield from _nested(value, (*place, str(key)))
