"""Import Keras 3 on torch, whatever its settings say. If it is imported already, it stays as it is.

Keras chooses its backend once, so the package's other modules take `keras` from here.
"""

import os

from foveal.errors import missing_extra

_setting = os.environ.get("KERAS_BACKEND")
os.environ["KERAS_BACKEND"] = "torch"
try:
    import keras
finally:
    del os.environ["KERAS_BACKEND"]
    if _setting is not None:
        os.environ["KERAS_BACKEND"] = _setting

if getattr(keras, "__version__", "2.").startswith("2."):
    raise missing_extra("A Keras file", "keras")

__all__ = ["keras"]
