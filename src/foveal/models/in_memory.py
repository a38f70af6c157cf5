"""A private copy of the model that a user holds in memory, and what it says of itself."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from foveal.digests import fingerprint
from foveal.errors import FovealError
from foveal.models import assumptions
from foveal.models.adapters import as_model
from foveal.models.card import ModelCard
from foveal.models.checkpoint import with_named_outputs
from foveal.models.families.base import library_of
from foveal.models.files import weights_digest
from foveal.models.inputs import InputSpec
from foveal.models.model import Model, finite
from foveal.tasks import DEFAULT_TASK, Ordinal, Task, task_named

_LIBRARIES = "torch", "timm", "torchvision", "transformers", "foveal", "builtins"


class ModelInMemory:
    """All work is done on `network`, so that the user's model stays as it is."""

    def __init__(
        self,
        model: object,
        *,
        device: str | torch.device | None,
        output: str | int | None,
        returns: str | None = None,
    ) -> None:
        self._original = as_model(model, output)
        if returns:
            self._original = replace(self._original, returns=returns)
        self.device = str(device or self._original.device)
        self.network = self._original.private_copy(self.device)
        #: Of a model that Foveal trained.
        self.card = self._original.card
        self.weights = weights_digest(self.network.weights())
        #: Known after `examine`: the number of outputs, and a digest of the weights and behavior.
        self.width, self.identity = 0, ""
        self._examined, self._meaning = torch.empty(0), self.network.meaning

    @property
    def name(self) -> str:
        if self.card and not Path(self.card.architecture.backbone).is_absolute():
            return self.card.architecture.backbone  # a folder's name must not reach the report
        return self.network.name

    def assume(self, topic: str, sentence: str) -> None:
        self.network.assumptions[topic] = sentence

    def settle_input(self, given: dict[str, Any]) -> InputSpec:
        """Settle the input from the user's settings, and from what the model says and does."""
        return self.network.settle_input(given, self._original.declared())

    def feed(self, inputs: InputSpec) -> None:
        self.network = replace(self.network, spec=inputs)

    def logits(self, images: Tensor, task: Task = DEFAULT_TASK) -> Tensor:
        network = self.network.using(task)
        logits = network.logits(images.to(network.device))
        self._meaning = network.meaning
        self.assume(assumptions.OUTPUT, network.output_sentence())
        return logits.cpu()

    def examine(self, images: Tensor, task: Task, more_code: Iterable[type]) -> None:
        """Run a few real images. The identity also follows the code of the classes `more_code`."""
        self._original.require_same_when_copied(images)
        with self._original.out_of_use():
            logits = finite(self.logits(images, task))
        if not self.logits(images, task).allclose(logits, rtol=1e-3, atol=1e-4):
            raise FovealError(
                f"{self.name} gives other outputs each time, even in evaluation mode. Turn off "
                "what is random in it, as in functional.dropout(x, training=self.training)."
            )
        # The outputs show an edit that the weights do not, such as another constant in `forward`.
        outputs = [f"{value:.3g}" for value in logits.flatten().tolist()]
        kinds, constants = self.network.makeup()
        code = [_code_of(kind) for kind in dict.fromkeys([*kinds, *more_code])]
        self.width, self._examined = logits.shape[1], images
        self.identity = fingerprint(self.weights, outputs, code, constants)

    def refuse_regressor(self, images: Tensor) -> None:
        """Stop if a model of which the user named no classes and no task seems to measure."""
        network = replace(self.network, assumes_classes=True)
        images = images.to(network.device)
        network.refuse_regressor(network.logits(images), torch.zeros_like(images[0]))

    def with_card(self, card: ModelCard, origin: object) -> Model:
        """Return the examined network with this card, on which each output then has a name."""
        returns = self.network.returns
        seen = self._meaning.task(task_named(card.own_task.kind))
        if isinstance(seen, Ordinal) and seen.grades and not (returns or card.classes):
            # Sigmoids are those of cuts, and a softmax is one over grades.
            returns = "cuts" if seen.has_cuts else "probabilities"
        card = card.model_copy(update={"returns": returns})
        card = with_named_outputs(card, origin, self.width, self.network.class_names)
        self.logits(self._examined[:1], card.own_task)  # the names tell how the outputs are read
        return self.network.with_card(card)


def _code_of(kind: type) -> list[object]:
    """Return the compiled methods of a user's own class, which a notebook keeps in no file."""
    own = (base for base in kind.__mro__ if library_of(base) not in _LIBRARIES)
    codes = [f.__code__ for base in own for f in vars(base).values() if hasattr(f, "__code__")]
    plain = int | float | str
    return [
        kind.__name__,
        *(
            (c.co_code.hex(), c.co_names, [repr(v) for v in c.co_consts if isinstance(v, plain)])
            for c in codes
        ),
    ]
