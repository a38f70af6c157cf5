"""Foveal's model file: safetensors, with the model's card in the header."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn, uint8

from foveal.errors import FovealError
from foveal.models import assumptions
from foveal.models.build import build
from foveal.models.card import ModelCard
from foveal.models.file_formats import MODEL_FILE
from foveal.models.heads import head_names
from foveal.models.inputs import InputSpec
from foveal.models.model import Model
from foveal.models.weights import WeightsFile
from foveal.store import migrate

FORMAT_VERSION = 1


def save_model(model: Model, path: Path) -> None:
    state = {key: value for key, value in model.weights().items() if isinstance(value, Tensor)}
    # Copies, because safetensors refuses weights that two layers share.
    weights = {key: value.cpu().contiguous().clone() for key, value in state.items()}
    save_card(model.stored_card, model.assumptions, path, weights)


def save_card(
    card: ModelCard, assumed: Mapping[str, str], path: Path, weights: dict[str, Tensor]
) -> None:
    header = {"foveal_format_version": str(FORMAT_VERSION), "foveal_card": card.model_dump_json()}
    header["foveal_assumptions"] = json.dumps(assumed)
    path.write_bytes(save(weights, header))  # save_file would hide a full disk in its own error


def weights_digest(state: Mapping[str, object]) -> str:
    """Return a digest of a model's tensors, the same in memory as from its file."""
    digest = hashlib.sha256()
    for key in sorted(state):
        if isinstance(value := state[key], Tensor):
            digest.update(key.encode())
            digest.update(value.cpu().flatten().contiguous().view(uint8).numpy().data)
    return digest.hexdigest()


def read_card(path: Path) -> ModelCard | None:
    """Return the card of a Foveal model, and None for any other file."""
    if "foveal_card" not in (header := _header(path)):
        return None
    if int(header["foveal_format_version"]) > FORMAT_VERSION:
        raise FovealError(f"{path} was written by a newer Foveal. Upgrade Foveal to open it.")
    return ModelCard.model_validate_json(header["foveal_card"])


def read_assumptions(path: Path) -> dict[str, str]:
    """Return what was assumed in making a Foveal model, as far as its file says."""
    return json.loads(_header(path).get("foveal_assumptions", "{}"))


def is_foveal_model(path: Path) -> bool:
    return read_card(stored_file(path)) is not None


def load_model(path: str | Path) -> nn.Module:
    """Load a model that Foveal trained, from its file or its folder, in evaluation mode.

    Its `foveal_card` holds the class names, the preprocessing and the normalization.
    """
    file = stored_file(Path(path))
    if (card := read_card(file)) is None:
        raise FovealError(
            f"{file} is not a Foveal model. Give a {MODEL_FILE} from a results folder's models/."
        )
    if card.architecture.is_in_file:
        raise FovealError(
            f"{file} only describes the model file beside it. Give its path to foveal.audit or "
            "foveal.explain, without load_model."
        )
    architecture = card.architecture
    implied = migrate.implied_options(architecture.backbone, read_assumptions(file))
    options = {"backbone_options": implied | architecture.backbone_options}
    card = card.model_copy(update={"architecture": architecture.model_copy(update=options)})
    model, weights = build(card), WeightsFile(file)
    if card.architecture.head_hidden:
        for head in migrate.plain_heads(head_names(model), weights.tensors):
            outputs, inputs = weights.tensors[f"{head}.weight"].shape[:2]
            model.set_submodule(head, nn.Linear(inputs, outputs))
    known = {
        assumptions.WEIGHTS: weights.load(model),
        assumptions.NORMALIZATION: InputSpec.stored(card).normalization_sentence(),
    }
    assumptions.add_assumptions(model, known | read_assumptions(file))
    vars(model)["foveal_file"] = file.absolute()  # so that an audit finds its training images
    return model.eval()


def _header(path: Path) -> dict[str, str]:
    try:
        with safe_open(path, "pt") as file:
            return file.metadata() or {}
    except (OSError, SafetensorError):
        return {}


def stored_file(path: Path) -> Path:
    return path / MODEL_FILE if path.is_dir() else path
