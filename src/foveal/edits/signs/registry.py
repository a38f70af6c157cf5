"""Every sign that Foveal draws, by its name."""

from foveal.edits.signs.built_in import BUILT_IN
from foveal.edits.signs.sign import Sign

SIGNS: dict[str, Sign] = {sign.name: sign for sign in BUILT_IN}
