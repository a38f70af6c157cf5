"""The study file's section `[signs]`."""

from pydantic import Field, NonNegativeInt, field_validator

from foveal.options import Options


class SignSettings(Options):
    #: Each sign is drawn into one eye of so many patients of each data set. 0 draws none.
    patients: NonNegativeInt = 30
    #: The signs that should raise each target. With none named, the labels' names decide.
    expected: dict[str, tuple[str, ...]] = Field({})

    @field_validator("expected", mode="before")
    @classmethod
    def _one_or_several(cls, expected: object) -> object:
        if not isinstance(expected, dict):
            raise ValueError('give the signs of each label, as in {glaucoma = ["cup"]}.')
        return {
            str(k): [signs] if isinstance(signs, str) else signs for k, signs in expected.items()
        }
