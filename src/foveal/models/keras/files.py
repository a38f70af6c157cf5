"""Open the `.keras` and `.h5` files of Keras 2 and 3, and run none of the code in them."""

import io
import json
import textwrap
import zipfile
from pathlib import Path
from typing import Any

import h5py

from foveal.errors import FovealError
from foveal.models.keras.library import keras
from foveal.models.keras.rebuild import Builder, CannotRebuild
from foveal.models.keras.stored_weights import load_by_class, load_in_order


def read(path: Path) -> Any:
    """Return the Keras model. Its content tells the format, since Keras 2 took any suffix."""
    try:
        return _from_hdf5(path) if h5py.is_hdf5(path) else _from_archive(path)
    except CannotRebuild as part:
        raise FovealError(f"{path} has {part}. {_load_it_yourself(path)}") from None
    except FovealError:
        raise
    except (OSError, zipfile.BadZipFile, json.JSONDecodeError) as error:
        raise FovealError(
            f"{path} is not a whole Keras file ({error}). Copy or download it again."
        ) from error
    except (ValueError, TypeError, LookupError, AttributeError, NotImplementedError) as error:
        cause = textwrap.shorten(f"{type(error).__name__}: {error}", 300)
        raise FovealError(
            f"Keras {keras.__version__} cannot build the model in {path} ({cause}). "
            f"{_load_it_yourself(path)}"
        ) from error


def _from_hdf5(path: Path) -> Any:
    with h5py.File(path) as file:
        if "model_config" not in file.attrs:
            raise FovealError(
                f"{path} holds no Keras network, at most the weights of one. Build the model in "
                f"Python, call model.load_weights({str(path)!r}), and pass it to foveal.audit. "
                "Or then save it whole, with model.save('model.keras')."
            )
        saved_by = file.attrs.get("keras_version") or file["model_weights"].attrs["keras_version"]
        builder = Builder(saved_by.decode() if isinstance(saved_by, bytes) else saved_by)
        model = builder.model(json.loads(file.attrs["model_config"]))
        load_in_order(model, file["model_weights"])
    return model


def _from_archive(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        builder = Builder(json.loads(archive.read("metadata.json"))["keras_version"])
        model = builder.model(config := json.loads(archive.read("config.json")))
        if builder.is_keras_2:
            with h5py.File(io.BytesIO(archive.read("model.weights.h5"))) as file:
                load_by_class(model, config, file)
        else:
            model.load_weights(path)
    return model


def _load_it_yourself(path: Path) -> str:
    return (
        "If you trust the file, load it in Python, and pass the model to foveal.audit or "
        "foveal.explain:\n"
        "    import os\n"
        '    os.environ["KERAS_BACKEND"] = "torch"\n'
        "    import keras\n"
        f"    model = keras.models.load_model({str(path)!r}, compile=False, safe_mode=False)\n"
        "Add custom_objects= for your own classes. If that fails, load it in a Python with the "
        "TensorFlow that made it, and without KERAS_BACKEND. Foveal then takes only its scores."
    )
