"""What an organizer asks of a new reader study."""

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from foveal.data.pixels import PixelSettings

MOST_PANELS = 7


class CreateOptions(PixelSettings):
    """What `foveal rate create` is asked for."""

    phase: str
    model: str | None = None
    methods: tuple[str, ...] = ()
    controls: tuple[str, ...] = ()
    promote: Path | None = None
    preselect: bool = False
    cases: PositiveInt | None = None
    supplementary: NonNegativeInt = 0
    practice: NonNegativeInt = 0
    repeats: NonNegativeInt = 0
    datasets: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    correct_only: bool = False
    top: int = Field(3, ge=2, le=MOST_PANELS)
    ties: Literal["fewest-low", "all"] = "fewest-low"
    seed: NonNegativeInt = 0
    design: Literal["sequential", "crossed"] | None = None
    washout_days: float | None = Field(None, gt=0, le=366)
    mistakes: float | None = Field(None, ge=0, le=1)
    positive: str | None = None

    def given(self, *names: str) -> list[str]:
        """Return the flags of those of these options that differ from their defaults."""
        fields = type(self).model_fields
        return [f"--{n.replace('_', '-')}" for n in names if getattr(self, n) != fields[n].default]
