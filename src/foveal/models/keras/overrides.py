"""Change a Keras object for the time of a pass."""

from contextlib import ExitStack
from typing import Any


def override(undo: ExitStack, thing: object, **attributes: Any) -> None:
    """Set attributes until `undo` ends, past the tracking that Keras and torch add to setattr."""
    own = vars(thing)
    for name, value in attributes.items():
        if name in own:
            undo.callback(own.__setitem__, name, own[name])
        else:
            undo.callback(own.pop, name)
        own[name] = value
