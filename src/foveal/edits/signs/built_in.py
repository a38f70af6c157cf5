"""The signs that come with Foveal."""

from foveal.edits.signs.cup import Cup
from foveal.edits.signs.layers import Drusen, Fluid
from foveal.edits.signs.removal import Removal
from foveal.edits.signs.sign import Sign
from foveal.edits.signs.spots import Exudates, Hemorrhages

#: Painting over real drusen would leave the epithelium lifted, so they have no removal.
_REMOVALS = Removal(Hemorrhages()), Removal(Exudates()), Removal(Fluid())
BUILT_IN: tuple[Sign, ...] = Cup(), Hemorrhages(), Exudates(), Drusen(), Fluid(), *_REMOVALS
