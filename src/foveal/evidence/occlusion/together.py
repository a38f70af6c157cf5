"""Several structures as one. A kind of lesion carries little as long as the others stay."""

from collections.abc import Collection

from foveal.evidence.anatomy.settings import ExpectedAnatomy
from foveal.evidence.inputs import StudiedModel
from foveal.evidence.joins import Joins
from foveal.segmentation.names import STRUCTURES, standard_name
from foveal.tasks.diseases import CENTER, NERVE_HEAD

_IN_EVERY_EYE = {*STRUCTURES, *NERVE_HEAD, *CENTER}
_PLUS = " + "


def is_lesion(structure: str) -> bool:
    return standard_name(structure) not in _IN_EVERY_EYE


def together(model: StudiedModel, structures: Collection[str]) -> list[str]:
    """Return one name for all expected structures, or else for all lesions, if they are several."""
    if expected := {*map(standard_name, model.options(ExpectedAnatomy).expected)}:
        names = [name for name in structures if standard_name(name) in expected]
    else:
        joined = set[str]().union(*model.options(Joins).join.values())
        names = [name for name in structures if is_lesion(name) and name not in joined]
    return [_PLUS.join(names)] if len(names) > 1 else []


def members(name: str) -> list[str]:
    """Return the structures that are hidden under this name."""
    return name.split(_PLUS)
