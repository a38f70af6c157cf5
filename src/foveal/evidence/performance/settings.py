"""The `[accuracy]` section of a study file."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from foveal.errors import FovealError
from foveal.options import Options
from foveal.tasks import Task

_Share = Annotated[float, Field(gt=0, lt=1)]


class AccuracySettings(Options):
    #: Offer a threshold for each of these.
    sensitivity: tuple[_Share, ...] = (0.9, 0.95)
    specificity: tuple[_Share, ...] = (0.9, 0.95)
    #: Of the disease where the model is to be used, or of each named class, cut or finding.
    prevalence: _Share | dict[str, _Share] | None = None
    #: How the scores of an eye's or a patient's images become one.
    combine: Literal["max", "mean"] = "max"
    #: Judge requirements by eye or patient at a threshold fitted for them, not at the model's own.
    fit_threshold: bool = False

    @field_validator("sensitivity", "specificity", mode="before")
    @classmethod
    def _as_list(cls, wanted: object) -> object:
        return [wanted] if isinstance(wanted, int | float) else wanted

    def prevalences(self, task: Task) -> dict[str, float]:
        """Return the prevalence of each question for which one is named."""
        if self.prevalence is None:
            return {}
        if not task.questions:
            raise FovealError("A prevalence needs classes, grades or findings. Remove it.")
        if isinstance(self.prevalence, dict):
            return {task.target_named(k, "prevalence"): v for k, v in self.prevalence.items()}
        if not task.positive:
            raise FovealError(
                "Say whose prevalence it is, as in "
                f'prevalence = {{ "{task.questions[0]}" = {self.prevalence} }} under [accuracy].'
            )
        return {task.positive: self.prevalence}
