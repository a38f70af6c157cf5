"""What was assumed in building or loading a network: a sentence for each topic."""

from collections.abc import Iterable
from pathlib import Path

from torch import nn

from foveal.models.inputs import InputSpec

WEIGHTS, NORMALIZATION, TRAINING_PRECISION = "weights", "normalization", "training precision"
OUTPUT, MAP_PRECISION, HEAD = "output", "heatmap precision", "head"
PREPROCESSING = "preprocessing"

NOT_TAKEN = "fit the model too, and were not used"
_ADVICE = {
    "pixels was assumed": "If it was trained at another, give that as size (--size).",
    NOT_TAKEN: "To use them, give that name as weights_key (--weights-key).",
}


def assumptions_of(model: nn.Module) -> dict[str, str]:
    return vars(model).get("foveal_assumptions", {})


def add_assumptions(model: nn.Module, sentences: dict[str, str]) -> None:
    vars(model)["foveal_assumptions"] = assumptions_of(model) | sentences


def of_input(inputs: InputSpec, *, with_size: bool = True) -> dict[str, str]:
    size = {PREPROCESSING: inputs.size_sentence()} if with_size else {}
    return size | {NORMALIZATION: inputs.normalization_sentence()}


def with_advice(sentences: Iterable[str]) -> list[str]:
    """Add advice for the console. The stored sentences have none, since they go into a paper."""
    return [
        " ".join([sentence, *(advice for sign, advice in _ADVICE.items() if sign in sentence)])
        for sentence in sentences
    ]


def public_name(backbone: str) -> str:
    """Return the backbone's name without a folder's path, which does not belong in a paper."""
    return Path(backbone).name if Path(backbone).is_absolute() else backbone


def starting_weights(backbone: str, *, pretrained: bool) -> str:
    if pretrained:
        name = public_name(backbone)
        return f"Training started from the pretrained weights of {name}, with a new head."
    return "Training started from random weights."


def precision_sentence(*, bfloat16: bool) -> str:
    return f"Training computed in {'bfloat16 mixed precision' if bfloat16 else 'float32'}."
