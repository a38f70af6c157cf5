"""Structures that are made of the masks of several others."""

from collections.abc import Collection, Sequence
from typing import Annotated

from pydantic import Field

from foveal.options import Options

_Name = Annotated[str, Field(pattern=r"^\w[\w.+-]*$")]


class Joins(Options):
    #: The parts of each.
    join: dict[_Name, Annotated[tuple[str, ...], Field(min_length=2)]] = Field({})

    def parts_of(self, annotated: Collection[str]) -> dict[str, Sequence[str]]:
        """Return an image's structures with their parts.

        A joined one needs all its parts annotated.
        """
        joined = {n: parts for n, parts in self.join.items() if set(parts) <= set(annotated)}
        return {**{name: [name] for name in annotated}, **joined}
