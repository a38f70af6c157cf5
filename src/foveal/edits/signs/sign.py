"""What a sign of disease is: a drawing in several amounts, with shams."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import ClassVar

import numpy as np

from foveal.data.patches import Changed, whole
from foveal.edits.edit import Edit, Picture, Unfit, Version
from foveal.errors import FovealError
from foveal.stats.arrays import Array


class Sign(Edit):
    """A sign of disease, drawn into the original picture before the model's preprocessing.

    Give it a `name` and write `draw`. Every sign is compared with the same change in the picture's
    mean color, with as much more or less edge, and with whatever `draw_shams` returns.

    Example:
        class PaleDisc(Sign):
            name, needs, change = "pale-disc", ("disc",), "the disc is drawn paler"

            def draw(self, picture, amount):
                return picture.pixels + 40 * amount * picture.masks["disc"][..., None]
    """

    #: The pictures that can show it: "photograph" or "b-scan".
    kind = "photograph"
    #: The structures that must have a mask. Other pictures are left out, and counted.
    needs: tuple[str, ...] = ()
    #: From the least of the sign to the most. At 0 the picture is as it is, and nothing is drawn.
    amounts: tuple[float, ...] = (0, 0.5, 1)
    #: Whether a healthy eye has none of it, so that it is best drawn into healthy eyes.
    is_lesion = True
    #: The name of the sign whose real lesions this one removes, if it does.
    reverses = ""
    #: Words that can follow "When", and for each sham words that can start a sentence.
    change = "the sign is drawn"
    sham_words: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def draw(self, picture: Picture, amount: float) -> Changed:
        """Return the changed pixels, from 0 to 255, or a list of `Patch`es.

        Raise `Unfit` if the sign has no place in this picture.
        """

    def draw_shams(self, picture: Picture, amount: float) -> Mapping[str, Changed]:
        """Return, by name, pictures that are disturbed as much and do not show the sign.

        They are asked for at the least and the most amount.
        """
        return {}

    def apply(self, picture: Picture) -> Array:
        return whole(picture.pixels, self.draw(picture, self.amounts[-1]))

    def versions(
        self, picture: Picture, *, shown: bool = True
    ) -> Iterator[tuple[Version, Changed]]:
        if lacking := [name for name in self.needs if name not in picture.masks]:
            raise Unfit(f"It has no mask of the {lacking[0]}.")
        for amount in filter(None, self.amounts if shown else self.sham_amounts):
            yield Version(self.name, amount), self._checked(self.draw(picture, amount), picture)
            if amount in self.sham_amounts:
                for sham, changed in self.draw_shams(picture, amount).items():
                    yield Version(self.name, amount, sham), self._checked(changed, picture)

    @property
    def sham_amounts(self) -> tuple[float, ...]:
        """Return the least and the most amount, unless it is 0."""
        return tuple(filter(None, (self.amounts[0], self.amounts[-1])))

    def _checked(self, changed: Changed, picture: Picture) -> Changed:
        """Refuse what is no changed picture. Most of it would be scored without complaint."""
        if isinstance(changed, list):
            return changed
        if not isinstance(changed, np.ndarray):
            fault = f"a {type(changed).__name__}"
        elif changed.shape != picture.pixels.shape:
            fault = f"the shape {changed.shape} for a picture of {picture.pixels.shape}"
        elif not np.isfinite(changed).all():
            fault = "values that are not finite"
        elif changed.max() < 2 < picture.pixels.max():
            fault = "values from 0 to 1"
        else:
            return changed
        raise FovealError(
            f"The sign '{self.name}' or its sham returned {fault}. Return an array like "
            "picture.pixels, with values from 0 to 255."
        )
