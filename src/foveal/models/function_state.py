"""Digest all of a function that can be seen: its code, and the values that the code refers to."""

import hashlib
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace

import numpy as np
from torch import Tensor, nn

from foveal.models.files import weights_digest

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_PLAIN = int | float | complex | str | bytes | range | slice | PurePath | np.generic | None


def state_digest(function: object) -> str:
    """Follow the user's own code and objects. Of an installed library's, only the name counts."""
    digest, waiting, seen = hashlib.sha256(), [function], dict[int, object]()
    while waiting:
        if isinstance(one := waiting.pop(), _PLAIN):
            digest.update(f"{one!r};".encode())
        elif id(one) not in seen:
            seen[id(one)] = one  # kept, so that no later object gets its id
            waiting += [type(one).__name__, *_parts(one)]
    return digest.hexdigest()


def _parts(one: object) -> Iterator[object]:
    if isinstance(one, Tensor):
        yield weights_digest({"": one.detach().dequantize() if one.is_quantized else one.detach()})
    elif isinstance(one, np.ndarray):
        yield one.shape
        yield one.tolist() if one.dtype == object else hashlib.sha256(one.tobytes()).hexdigest()
    elif isinstance(one, Mapping):
        yield from one.items()
    elif isinstance(one, list | tuple):
        yield from one
    elif isinstance(one, set | frozenset):
        yield from sorted(one, key=repr)
    elif isinstance(one, CodeType):
        yield from (one.co_code, one.co_names, one.co_consts)
    elif isinstance(one, MethodType):
        yield from (one.__func__, one.__self__)
    elif isinstance(one, partial):
        yield from (one.func, one.args, one.keywords)
    elif isinstance(one, FunctionType):
        yield from _of_function(one)
    elif isinstance(one, ModuleType):
        yield one.__name__
    elif isinstance(one, type):
        yield one.__qualname__
        if _is_own(one.__module__):
            yield from (one.__bases__, dict(vars(one)))
    elif isinstance(one, staticmethod | classmethod):
        yield one.__func__
    elif isinstance(one, property):
        yield one.fget
    elif isinstance(one, nn.Module | SimpleNamespace) or _is_own(type(one).__module__):
        yield from (type(one), getattr(one, "__dict__", None))


def _of_function(function: FunctionType) -> Iterator[object]:
    yield getattr(function, "__wrapped__", None)
    if not _is_own(function.__module__):
        yield function.__qualname__
        return
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
    names = sorted(set(_names_in(function.__code__)))
    used = [function.__globals__[name] for name in names if name in function.__globals__]
    for cell in function.__closure__ or ():
        try:
            used.append(cell.cell_contents)
        except ValueError:  # the variable has no value yet
            continue
    yield used
    for module in used:  # as in settings.THRESHOLD
        if isinstance(module, ModuleType) and _is_own(module.__name__):
            yield [vars(module)[name] for name in names if name in vars(module)]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _is_own(module: str | None) -> bool:
    if str(module).partition(".")[0] in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(str(module)), "__file__", None) or ""
    return not file.startswith(_INSTALLED)
