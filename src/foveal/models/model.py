"""`Model`: all that the rest of Foveal knows of a model, whichever runtime it is from."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from foveal.data.geometry import Shape, size_in_words
from foveal.errors import FovealError
from foveal.models.batch_norm import FirstBatchNorm
from foveal.models.card import ModelCard
from foveal.models.declared import Source, Statement, stored_in
from foveal.models.inputs import FixedShape, InputSpec
from foveal.models.meaning import NOT_FINITE, Meaning
from foveal.models.memory import ShrinkingBatch, pixels_at_once
from foveal.models.needs import Needs, why_not
from foveal.models.recording import Block, Recording, Taps
from foveal.stats.arrays import Array
from foveal.tasks import DEFAULT_TASK, Task

PRECISIONS = ("auto", "fp32", "bf16")
PerColor = Sequence[float] | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(ABC):
    """An adapter writes `logits`, and the methods of whatever else it lists in `gives`.

    Images are (N, channels, height, width) tensors, normalized as `spec` says.
    """

    #: What messages and reports call it.
    name: str
    spec: InputSpec = field(default_factory=InputSpec.settle)
    card: ModelCard | None = None
    #: What was assumed in building or loading it: a sentence for each topic.
    assumptions: dict[str, str] = field(default_factory=dict)
    #: The file from which Foveal loaded it.
    file: Path | None = None
    #: The task that it is used for. `task` is the same, with the model's own probabilities.
    purpose: Task = DEFAULT_TASK
    precision: str = "auto"
    #: What the user says that its outputs are: "logits", "probabilities", "cuts" or "value".
    returns: str | None = None
    #: Whether it is taken for a classifier only because the user named no classes and no task.
    assumes_classes: bool = False

    @classmethod
    def adapt(
        cls, given: object, output: str | int | None, mean: PerColor, std: PerColor
    ) -> Self | None:
        """Return the model for an object of this runtime, and None for any other object.

        The other arguments are the user's, as in `foveal.explain`.
        """
        return None

    @property
    def gives(self) -> Needs:
        """Return what this model can give beyond its scores. It may depend on the model's file."""
        return Needs.NOTHING

    def why_not(self, needs: Needs) -> str:
        """Return the sentence that says why it cannot give all of this, or nothing if it can.

        An adapter that knows a closer reason than its kind of model says that instead.
        """
        return why_not(needs, self.gives)

    def using(self, task: Task, precision: str = "auto") -> Self:
        """Return the same network for this task and precision, with no passes behind it."""
        if precision not in PRECISIONS:
            raise FovealError(f"precision is '{precision}'. Use {', '.join(PRECISIONS)}.")
        return replace(self, purpose=task, precision=precision)

    def with_card(self, card: ModelCard) -> Self:
        return replace(self, card=card, returns=card.returns, spec=InputSpec.stored(card))

    @property
    def stored_card(self) -> ModelCard:
        """Return the card of a model that Foveal has built or opened, or has given one."""
        assert self.card
        return self.card

    def with_thresholds(self, thresholds: dict[str, float]) -> Self:
        return self.with_card(self.stored_card.model_copy(update={"thresholds": thresholds}))

    def to(self, device: torch.device) -> Self:
        """Move the network, and return it. Only a model that Foveal owns may be moved."""
        return self

    @property
    def device(self) -> torch.device:
        return torch.device("cpu")

    def weights(self) -> Mapping[str, object]:
        """Return the tensors that a results folder stores of it."""
        return {}

    # What it says of its input.

    @property
    def fixed_shape(self) -> FixedShape:
        """Return the channels, the height and the width on which its file insists."""
        return None, None, None

    def declared(self) -> Iterable[Statement]:
        """Yield what else it says of its input, with the surest source first."""
        return [(Source.STORED, stored_in(self.card))] if self.card else []

    def takes(self, channels: int, shape: Shape) -> bool:
        """Say whether it can run on so many channels, as far as that can be known."""
        return self.fixed_shape[0] in (None, channels)

    def first_batch_norm(self) -> FirstBatchNorm | None:
        """Return the batch norm that follows its first layer, if there is one."""
        return None

    def settle_input(
        self, given: dict[str, Any], declared: Iterable[Statement] | None = None
    ) -> InputSpec:
        """Settle the whole input from the user's settings, and from what the model says.

        A private copy has no card, so it is given what the original `declared`.
        """
        _, height, width = self.fixed_shape
        fixed = {"size": (height, width)} if height and width else {}
        own = [*(self.declared() if declared is None else declared), (Source.STORED, fixed)]
        own.sort(key=lambda statement: statement[0] is Source.ASSUMED)
        spec = InputSpec.settle([(Source.GIVEN, given), *own])
        count, *shape = spec.shape
        if (needed := [height or shape[0], width or shape[1]]) != shape:
            raise FovealError(
                f"{self.name} takes only images of {size_in_words(needed)}, and not of "
                f"{size_in_words(shape)}. Give that size" + (", or none." if fixed else ".")
            )
        other = 1 if count == 3 else 3
        if not self.takes(count, spec.steps.shape) and self.takes(other, spec.steps.shape):
            return spec.in_gray(other)
        return spec

    # Scores, which every model gives.

    @abstractmethod
    def logits(self, images: Tensor) -> Tensor:
        """Return (N, outputs) in float32, from one plain pass without gradients."""

    def quick_logits(self, images: Tensor, *, fine: bool = False) -> Tensor:
        """Return the logits of many changed images, by the quickest way that `precision` allows.

        `fine` logits will be subtracted from each other, so "auto" keeps them in float32.
        """
        return torch.cat(self._batch.run(lambda part: self.logits(images[part]), len(images)))

    def probe_logits(self, images: Tensor) -> Tensor:
        """Return the logits that evidence compares: in float32, unless this is a `rounding`."""
        with self.running():
            parts = self.chunks(len(images), images.shape[2:])
            return torch.cat([self._probed(images[part]) for part in parts])

    def rounding(self, image: Tensor) -> Self | None:
        """Return this model with its `probe_logits` in bfloat16, if it runs sooner so.

        `rounding_of` tells whether it may take this one's place.
        """
        return None

    def score(self, images: Tensor, targets: Tensor, *, fine: bool = False) -> Tensor:
        """Return the quick logit of each image's target. One target may stand for all."""
        return self.of_targets(self.quick_logits(images, fine=fine), targets)

    def log_odds(self, pictures: Array) -> Array:
        """Return the log-odds of every target, for (N, height, width, 3) values from 0 to 255."""
        logits = self._of_pictures(pictures)  # first, since a pass tells what the outputs are
        return self.task.log_odds(logits).numpy()

    def probabilities(self, pictures: Array) -> Array:
        logits = self._of_pictures(pictures)
        return self.task.probabilities(logits).numpy()

    def log_odds_and_probabilities(self, pictures: Array) -> Array:
        """Return both from one pass, as (N, targets, 2)."""
        logits = self._of_pictures(pictures)
        return torch.stack([self.task.log_odds(logits), self.task.probabilities(logits)], 2).numpy()

    def images(self, pictures: Array) -> Tensor:
        return self.spec.images(pictures, self.device)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Keep the network ready for many passes. Without this, each pass readies it anew."""
        with torch.inference_mode(False), torch.no_grad():
            yield

    def chunk(self, size: Sequence[int]) -> int:
        """Return how many changed images of this height and width share a pass."""
        most = 256 if self.device.type == "cuda" else 64
        return min(most, max(1, self._pixels_at_once // (size[0] * size[1])))

    def chunks(self, count: int, size: Sequence[int]) -> list[slice]:
        step = self.chunk(size)
        return [slice(start, start + step) for start in range(0, count, step)]

    def cost_and_finer_layer(self, shape: tuple[int, int]) -> tuple[float, str | None]:
        """Return the GFLOPs of one image's pass, or 0, and a layer with finer maps, or None."""
        return 0, None

    def uses_bfloat16(self, *, fine: bool) -> bool:
        """Say whether such quick logits are computed in bfloat16."""
        return False

    @property
    def used_precision(self) -> str:
        """Name the passes' precision so far. "mixed" is float32, with quick ones in bfloat16."""
        return "float32"

    # What the outputs mean.

    @property
    def meaning(self) -> Meaning:
        """Return the reader of its outputs, which the first pass settles."""
        return self._meaning

    @property
    def task(self) -> Task:
        """After the first pass, its probabilities are those that the model itself gives."""
        return self.meaning.task(self.purpose)

    def output_sentence(self) -> str:
        return self.meaning.sentence()

    def class_names(self, count: int) -> list[str]:
        """Return the names that the model itself gives its classes, if it has any."""
        return []

    def refuse_regressor(self, logits: Tensor, blank: Tensor) -> None:
        """Stop if a supposed classifier seems to give a measured value. `blank` is one image."""
        self.meaning.refuse_regressor(
            logits, lambda: self.logits(blank[None]), assumed=self.assumes_classes
        )

    def targets_for(self, logits: Tensor, given: Tensor | None) -> Tensor:
        """Return the given targets if the model has them, or else those that the task chooses."""
        scores = self.task.scores(finite(logits))
        targets = self.task.usual_targets(scores) if given is None else given
        if targets.min() < 0 or targets.max() >= scores.shape[1]:
            raise FovealError(
                f"target must be a {self.task.target_noun} from 0 to {scores.shape[1] - 1}."
            )
        return targets

    def of_targets(self, logits: Tensor, targets: Tensor) -> Tensor:
        return self.task.scores(logits).gather(1, targets.expand(len(logits))[:, None])[:, 0]

    # Activations, tokens, attention and their gradients.

    def record(self, images: Tensor, taps: Taps, targets: Tensor | None) -> Recording:
        """Make the pass that all methods share. Without `targets`, the task chooses them."""
        logits = self.logits(images)
        return Recording(logits, self.targets_for(logits, targets))

    def find_layer(self, layer: str | None, images: Tensor) -> str:
        """Return the name by which `Taps` knows a layer that the user named, or the default one.

        Raise `CannotGive` if no CAM can be drawn there, so that a default run goes on without.
        """
        raise NotImplementedError

    def blocks(self) -> list[Block]:
        """Return the transformer blocks in order, if there are any."""
        return []

    def require_whole_blocks(self, images: Tensor) -> None:
        """Raise `CannotGive` if those blocks are only one of the model's branches."""
        return

    @property
    def has_windows(self) -> bool:
        """Say whether attention stays within windows, so that no matrix links all tokens."""
        return False

    # Needs.BACKWARD_PASSES

    def gradient(self, images: Tensor, targets: Tensor) -> Tensor:
        """Return the gradient of the target's logit with respect to the images."""
        raise NotImplementedError

    def guided_gradient(self, images: Tensor, targets: Tensor) -> Tensor | None:
        """Return the same if each ReLU passes back only its positive part. None without ReLUs."""
        raise NotImplementedError

    def early_exit_gradients(self, images: Tensor, targets: Tensor, depth: int) -> list[Tensor]:
        """For each of the last blocks, return the gradient of its own answer at its attention."""
        raise NotImplementedError

    # Needs.RANDOM_COPY

    def randomized(self, seed: int) -> "Model":
        """Return a copy with random weights."""
        raise NotImplementedError

    def randomized_from_head(self, seed: int, shares: Sequence[float]) -> Iterator["Model"]:
        """Yield a copy in which a growing share of the layers is random. Use each at once."""
        raise NotImplementedError

    # Needs.TRAINABLE_COPY

    def trainable(self) -> "Trainable":
        """Return a copy that may be trained further, as a classifier."""
        raise NotImplementedError

    # For `foveal.audit`, which runs the user's model for a long time.

    def private_copy(self, device: str) -> "Model":
        """Return a model that Foveal may move and change, without a card."""
        return replace(self, card=None, assumptions={})

    def require_same_when_copied(self, images: Tensor) -> None:
        """Stop if what `private_copy` changes would make another model of it."""
        return

    def out_of_use(self) -> AbstractContextManager[object]:
        """Stop if anything within the block runs this model, as a shallow copy of it would."""
        return nullcontext()

    def makeup(self) -> tuple[list[type], list[dict[str, str]]]:
        """Return the classes and the constants on which its maps depend, beside its weights."""
        return [], []

    def _of_pictures(self, pictures: Array) -> Tensor:
        """Return the logits. A picture that this model has scored before takes no pass.

        Each picture is normalized on its own, while it is in the processor's cache.
        """
        keys, new = [], {}
        for one in map(_compact, pictures):
            keys.append(key := (one.shape, hashlib.sha256(one.data).digest()))
            if key not in self._scored and key not in new:
                new[key] = self.images(one[None])
        if new:
            logits = finite(self.probe_logits(torch.cat(list(new.values()))))
            self._scored.update(zip(new, logits.tolist(), strict=True))
        return torch.tensor([self._scored[key] for key in keys], dtype=torch.float64)

    def _probed(self, images: Tensor) -> Tensor:
        return self.quick_logits(images, fine=True)

    @cached_property
    def _scored(self) -> dict[object, list[float]]:
        return {}

    @cached_property
    def _meaning(self) -> Meaning:
        return Meaning(self.name, self.purpose, self.returns)

    @cached_property
    def _batch(self) -> ShrinkingBatch:
        return ShrinkingBatch()

    @cached_property
    def _pixels_at_once(self) -> int:
        return pixels_at_once(self.device)


@dataclass(frozen=True, eq=False, kw_only=True)
class Trainable(Model):
    """A model whose parameters torch can optimize. Only training touches `module`."""

    module: nn.Module

    @abstractmethod
    def training_logits(self, images: Tensor) -> Tensor:
        """Return the logits with their graph, in the mode that `module` is in."""

    @abstractmethod
    def lay_out_for(self, device: torch.device) -> None:
        """Give the weights the memory layout in which they train fastest there."""


def finite(logits: Tensor) -> Tensor:
    if not logits.isfinite().all():
        raise FovealError(NOT_FINITE)
    return logits


def _compact(picture: Array) -> Array:
    """Return a copy in bytes if they hold its values, and else in float32."""
    with np.errstate(invalid="ignore"):
        whole = picture.astype(np.uint8, order="C")
    return whole if np.array_equal(whole, picture) else picture.astype(np.float32, order="C")
