"""Say what may be wrong when a network fails on its input."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor, nn

from foveal.errors import FovealError
from foveal.models.memory import is_out_of_memory

ONE_INPUT = (
    "Foveal passes only images, in batches of any size. Wrap the model in a module that holds one "
    "patient's other values and repeats them for each image, as in self.net(images, "
    "self.values.expand(len(images), -1)), and explain one patient at a time."
)
_MODELS_ERRORS = RuntimeError, AssertionError, ValueError, TypeError, LookupError, AttributeError


def is_built_by_foveal(model: nn.Module) -> bool:
    card = getattr(model, "foveal_card", None)
    return card is not None and not card.architecture.is_in_memory


class ModelFailure(FovealError, RuntimeError):
    """The model's own code failed. Callers that expect torch's error can still catch it."""


@contextmanager
def naming_failures(model: nn.Module, images: Tensor) -> Iterator[None]:
    """Give one clear error for a wrong input, which each library refuses in its own way."""
    try:
        yield
    except _MODELS_ERRORS as error:
        if isinstance(error, FovealError) or is_out_of_memory(error):
            raise
        remedy = "Check the picture size: many backbones take only their own."
        if not is_built_by_foveal(model):
            remedy = (
                f"Check the images' shape and type. If the model needs more inputs: {ONE_INPUT}"
            )
        raise ModelFailure(
            f"{type(model).__name__} failed on images of the shape {tuple(images.shape)} "
            f"({type(error).__name__}: {error}). {remedy}"
        ) from error
