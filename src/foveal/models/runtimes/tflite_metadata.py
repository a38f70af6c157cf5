"""Read the normalization from a TFLite file's metadata, for which LiteRT has no reader."""

from typing import Any

from flatbuffers import encode, number_types, packer
from flatbuffers.table import Table

#: Positions of fields in the tables of TFLite's metadata schema.
_SUBGRAPHS, _INPUTS, _STEPS = 3, 2, 4
_STEP_TYPE, _STEP_OPTIONS = 0, 1
_MEAN, _STD = 0, 1
#: The type of a step that normalizes.
_NORMALIZATION = 1


def normalization_in(metadata: bytes) -> dict[str, Any]:
    """Return the first input's `mean` and `std` for pixels from 0 to 1, if it has them."""
    root = Table(metadata, encode.Get(packer.uoffset, metadata, 0))
    for subgraph in _tables(root, _SUBGRAPHS)[:1]:
        for tensor in _tables(subgraph, _INPUTS)[:1]:
            for step in _tables(tensor, _STEPS):
                if step.GetSlot(_slot(_STEP_TYPE), 0, number_types.Uint8Flags) == _NORMALIZATION:
                    options = _table_at(step, step.Pos + step.Offset(_slot(_STEP_OPTIONS)))
                    return {"mean": _shares(options, _MEAN), "std": _shares(options, _STD)}
    return {}


def _slot(field: int) -> int:
    return 4 + 2 * field


def _table_at(parent: Table, pointer: int) -> Table:
    return Table(parent.Bytes, parent.Indirect(pointer))


def _tables(parent: Table, field: int) -> list[Table]:
    if not (offset := parent.Offset(_slot(field))):
        return []
    start = parent.Vector(offset)
    return [_table_at(parent, start + 4 * number) for number in range(parent.VectorLen(offset))]


def _shares(options: Table, field: int) -> list[float] | None:
    """Return the field's numbers, which are for pixels from 0 to 255, as shares of 255."""
    if not (offset := options.Offset(_slot(field))):
        return None
    return [float(one) / 255 for one in options.GetVectorAsNumpy(number_types.Float32Flags, offset)]
