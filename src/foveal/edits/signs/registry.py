"""Every sign that Foveal draws, by its name."""

from foveal.edits.signs.sign import Sign

SIGNS: dict[str, Sign] = {}
