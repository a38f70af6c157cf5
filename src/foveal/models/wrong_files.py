"""Say what a path is, if Foveal can open no model from it, and what to give in its place."""

import zipfile
from pathlib import Path

from foveal.errors import FovealError
from foveal.models.file_formats import FORMATS, format_of

IN_A_FUNCTION = "run it in your own function from images to outputs, and give that to foveal.audit"
_FROM_TENSORFLOW = (
    "In the environment that made it, save the Keras model as one file: "
    'tf.keras.models.load_model(FOLDER).save("model.h5"). If it is no Keras model, write the '
    "result of tf.lite.TFLiteConverter.from_saved_model(FOLDER).convert() to model.tflite."
)
_FROM_ORIGINAL = f"Give the file that it was converted from. Or {IN_A_FUNCTION}."
_SAVED_MODEL = f"is a TensorFlow SavedModel, which only TensorFlow can run. {_FROM_TENSORFLOW}"
_ONLY_WEIGHTS = (
    "holds TensorFlow weights without their network. Build the model with your own code, load the "
    'weights, and save both: model.save("model.keras").'
)
COPY_AGAIN = "Copy or download it again, and compare its size with the original's."
_BY_SUFFIX = {
    ".pb": "is a TensorFlow graph, which only TensorFlow can run. Give the Keras file that it was "
    f"made from, or convert it to ONNX with tf2onnx. Or {IN_A_FUNCTION}.",
    ".index .data-00000-of-00001": _ONLY_WEIGHTS,
    ".mlmodel .mlpackage": f"is a Core ML model, which Foveal cannot run. {_FROM_ORIGINAL}",
    ".engine .plan .trt": f"is a TensorRT engine, which Foveal cannot run. {_FROM_ORIGINAL}",
    ".ort": f"has ONNX Runtime's mobile format, which Foveal cannot read. {_FROM_ORIGINAL}",
    ".xml": f"seems to be an OpenVINO model, which Foveal cannot run. {_FROM_ORIGINAL}",
    ".json": "holds no weights. Give the model's own file, or the folder of a `transformers` "
    "model. For TensorFlow.js, give the Keras file that it was converted from.",
    ".data .onnx_data": "seems to hold only the weights of an ONNX model. Give the .onnx file, "
    "with this one beside it.",
    ".joblib": f"is pickled code, which Foveal never runs. If you trust it, {IN_A_FUNCTION}.",
}
_BY_START = {
    (b"version https://git-lfs",): "is only a Git LFS pointer to the model. In its repository, "
    "run: git lfs pull",
    (b"<!doctype html", b"<html"): "is a web page. Download the model itself, by its raw link.",
}


def refuse_wrong_file(path: Path) -> None:
    """Stop at a path that surely is no model of a format that Foveal opens."""
    if not path.exists():
        raise FovealError(f"The model {path} does not exist.")
    if cause := _of_folder(path) if path.is_dir() else _of_file(path):
        raise FovealError(f"{path} {cause}")


def known_formats() -> str:
    return ", ".join(dict.fromkeys(one.name for one in FORMATS))


def _of_folder(path: Path) -> str:
    if (path / "saved_model.pb").exists():
        return _SAVED_MODEL
    is_known = (path / "config.json").exists() or (path / "model.safetensors").exists()
    if not is_known and (inside := sorted(filter(format_of, path.iterdir()))):
        return f"is a folder. Give the model's file, such as {inside[0]}."
    return _by_suffix(path)


def _of_file(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(64)
    if not start:
        return f"is empty. {COPY_AGAIN}"
    if start.startswith(b"PK\x03\x04") and not zipfile.is_zipfile(path):
        return f"is cut short. {COPY_AGAIN}"
    for starts, cause in _BY_START.items():
        if start.lstrip().lower().startswith(starts):
            return cause
    return _SAVED_MODEL if path.name == "saved_model.pb" else _by_suffix(path)


def _by_suffix(path: Path) -> str:
    causes = (cause for known, cause in _BY_SUFFIX.items() if path.suffix.lower() in known.split())
    return "" if format_of(path) else next(causes, "")
