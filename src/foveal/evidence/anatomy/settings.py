"""The study file's section `[anatomy]`."""

from collections.abc import Collection, Iterator
from typing import Literal

from pydantic import Field, field_validator

from foveal.errors import suggest
from foveal.evidence.focus.rule import FocusRule
from foveal.evidence.joins import Joins
from foveal.options import Options
from foveal.segmentation.names import STRUCTURES, lacking, standard_name


class ExpectedAnatomy(Options):
    #: Where a clinician would look. With none named, the labels' disease decides.
    expected: tuple[str, ...] = ()


class AnatomySettings(FocusRule, ExpectedAnatomy, Joins):
    #: The structures to look for where an image has no such mask: all, some or none. Unless it is
    #: false, a missing eye's side is looked for too.
    find: bool | tuple[str, ...] = True
    #: Structures whose masks the user has checked by eye, so that Foveal does not doubt them.
    checked: tuple[str, ...] = ()
    valid_area: Literal["auto", "field-of-view", "retinal-band", "frame"] = "auto"
    #: Pixels covered by more than this count as wholly covered, and the others not at all.
    mask_threshold: float | None = Field(None, ge=0, lt=1)
    #: How near a map's peak must be to a lesion to hit it, as a share of the longer side.
    hit_distance: float = Field(0.03, ge=0, lt=1)

    @field_validator("find", "expected", "checked", mode="before")
    @classmethod
    def _one_or_several(cls, names: object) -> object:
        return [names] if isinstance(names, str) else names

    @field_validator("find")
    @classmethod
    def _can_be_found(cls, find: bool | tuple[str, ...]) -> bool | tuple[str, ...]:
        for name in () if isinstance(find, bool) else find:
            if standard_name(name) not in STRUCTURES:
                raise ValueError(
                    f"Foveal cannot find '{name}', only {', '.join(STRUCTURES)}. It can learn "
                    "another structure from some of your masks, with foveal segment --learn."
                )
        return find

    @property
    def to_find(self) -> tuple[str, ...]:
        """Return the standard names of the structures to look for. A join is the user's own."""
        named = STRUCTURES if self.find is True else {*map(standard_name, self.find or ())}
        return lacking((name for name in STRUCTURES if name in named), self.join)

    def filled(self, structures: Collection[str]) -> list[str] | None:
        """Return those of the user's structures that are looked for, or None if nothing is."""
        found = [name for name in structures if standard_name(name) in self.to_find]
        return None if self.find is False else found

    def problems(self, structures: Collection[str]) -> Iterator[str]:
        known = [*structures, *self.join, *lacking(self.to_find, structures)]
        for name in lacking(map(standard_name, self.expected), known):
            hint = suggest(name, known) if known else "Add masks to the manifest."
            yield f"anatomy.expected: no image has a mask of '{name}', and none is found. {hint}"
        for name in lacking(map(standard_name, self.checked), known):
            yield f"anatomy.checked: no image has a mask of '{name}'. {suggest(name, known)}"
        for name, parts in self.join.items():
            if name in structures:
                yield f"anatomy.join: '{name}' has masks of its own. Choose another name."
            unknown = (part for part in parts if part not in structures)
            findable = lacking(self.to_find, structures)
            for part in (part for part in unknown if standard_name(part) not in findable):
                hint = suggest(part, structures) if structures else "Add masks to the manifest."
                yield f"anatomy.join: no image has a mask of '{part}'. {hint}"
