"""Arrays too large for memory, with a row for each image."""

import math
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from foveal.stats.arrays import Array


@dataclass(frozen=True)
class ArrayFile:
    """A `.npy` file that is mapped only during a read, so that memory does not grow with it."""

    path: Path

    def __getitem__(self, rows: int | slice | Array) -> Array:
        status = self.path.stat()
        layout = _layout(self.path, (status.st_ino, status.st_mtime_ns, status.st_size))
        if isinstance(rows, int | np.integer) and layout["order"] == "C":  # quicker than mapping
            (total, *shape), kind = layout["shape"], layout["dtype"]
            count = math.prod(shape)
            start = layout["offset"] + range(total)[rows] * count * kind.itemsize
            return np.fromfile(self.path, kind, count, offset=start).reshape(shape)
        return np.array(np.memmap(str(self.path), mode="r", **layout)[rows])

    def append(self, block: Array, *, total: int) -> None:
        """Add the next rows. The first block starts a file that is whole after `total` rows."""
        with self.path.open("ab") as file:
            if file.tell() == 0:
                header = np.lib.format.header_data_from_array_1_0(block)
                layout = {"shape": (total, *block.shape[1:]), "fortran_order": False}
                np.lib.format.write_array_header_1_0(file, header | layout)
            file.write(block.tobytes())


@lru_cache(maxsize=256)
def _layout(path: Path, _version: tuple[int, ...]) -> dict[str, Any]:
    """Return what the header says. It is cached, since it takes longer to read than a row."""
    whole = np.load(path, mmap_mode="r")
    order = "F" if np.isfortran(whole) else "C"
    return {"dtype": whole.dtype, "shape": whole.shape, "offset": whole.offset, "order": order}
