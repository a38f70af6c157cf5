"""The study file's section `[anatomy]`."""

from collections.abc import Collection, Iterator, Sequence
from typing import Annotated, Literal

from pydantic import Field

from foveal.errors import suggest
from foveal.evidence.focus.rule import FocusRule

StructureName = Annotated[str, Field(pattern=r"^\w[\w.+-]*$")]


class AnatomySettings(FocusRule):
    valid_area: Literal["auto", "field-of-view", "retinal-band", "frame"] = "auto"
    #: Pixels covered by more than this count as wholly covered, and the others not at all.
    mask_threshold: float | None = Field(None, ge=0, lt=1)
    #: New structures, each made of the masks of several others.
    join: dict[StructureName, Annotated[tuple[str, ...], Field(min_length=2)]] = Field({})
    #: How near a map's peak must be to a lesion to hit it, as a share of the longer side.
    hit_distance: float = Field(0.03, ge=0, lt=1)

    def join_problems(self, structures: Collection[str]) -> Iterator[str]:
        for name, parts in self.join.items():
            if name in structures:
                yield f"anatomy.join: '{name}' has masks of its own. Choose another name."
            for part in (part for part in parts if part not in structures):
                hint = suggest(part, structures) if structures else "Add masks to the manifest."
                yield f"anatomy.join: no image has a mask of '{part}'. {hint}"

    def parts_of(self, annotated: Sequence[str]) -> dict[str, Sequence[str]]:
        """Return an image's structures with their parts.

        A joined one needs all its parts annotated.
        """
        joined = {n: parts for n, parts in self.join.items() if set(parts) <= set(annotated)}
        return {**{name: [name] for name in annotated}, **joined}
