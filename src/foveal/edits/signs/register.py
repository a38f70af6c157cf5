"""Let users add signs of their own."""

import re
from itertools import pairwise

from foveal.edits.signs.registry import SIGNS
from foveal.edits.signs.sign import Sign
from foveal.errors import FovealError
from foveal.segmentation.names import standard_name


def register_sign(kind: type[Sign]) -> type[Sign]:
    """Draw this sign in every later run and audit. Works as a class decorator.

    It replaces a sign of the same name.
    """
    if not (isinstance(kind, type) and issubclass(kind, Sign)) or kind.__abstractmethods__:
        raise FovealError(f"{kind!r} is no sign. Give a subclass of foveal.Sign that has `draw`.")
    sign = kind()
    if not re.fullmatch(r"\w[\w.+-]*", getattr(sign, "name", "")):
        raise FovealError(f"Give {kind.__name__} a name of letters, digits, '.', '+', '-' and '_'.")
    if sign.kind not in ("photograph", "b-scan"):
        raise FovealError(f"The kind of '{sign.name}' must be 'photograph' or 'b-scan'.")
    amounts = sign.amounts
    if len(amounts) < 2 or 0 not in amounts or any(a >= b for a, b in pairwise(amounts)):
        raise FovealError(
            f"The amounts of '{sign.name}' must rise, and include 0 for the untouched picture, as "
            "in (0, 0.5, 1)."
        )
    sign.needs = tuple(
        map(standard_name, [sign.needs] if isinstance(sign.needs, str) else sign.needs)
    )
    SIGNS[sign.name] = sign
    return kind
