"""How pixels are removed. These keys are in the study file's section `[trust]`."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from foveal.evidence.inputs import StudiedModel
from foveal.options import Options


class Removal(Options):
    steps: int = Field(8, ge=2, le=1000)
    fill: Literal["mean", "blur"] = "blur"
    road: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = (0.1, 0.3)


class CurveSettings(Removal):
    #: No finding rests on the curves. "auto" draws them only to set ratings against them.
    curves: bool | Literal["auto"] = "auto"

    @model_validator(mode="before")
    @classmethod
    def _wanted_if_described(cls, keys: Any) -> Any:
        """Whoever says how pixels are removed wants the curves."""
        if isinstance(keys, dict) and keys.keys() & Removal.model_fields.keys():
            return {"curves": True} | keys
        return keys


def wants_curves(model: StudiedModel) -> bool:
    asked = model.options(CurveSettings).curves
    return not model.ratings.empty if asked == "auto" else asked
