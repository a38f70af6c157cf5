"""What one pass through the model saw, as a method is handed it."""

from collections.abc import Callable
from dataclasses import dataclass, field

from torch import Tensor

from foveal.errors import FovealError
from foveal.models.model import Model
from foveal.models.recording import Attention, Features


@dataclass(frozen=True)
class Capture:
    """All tensors are float32, on the model's device. Only what `needs` asked for is here."""

    model: Model
    #: For a seed, the model with random weights. It is made once for all batches.
    randomized: Callable[[int], Model]
    images: Tensor
    targets: Tensor
    layer: Features | None = None
    #: Per block in the method's `blocks`: tokens as (N, channels, height, width), and attention.
    tokens: list[Tensor] = field(default_factory=list)
    attention: list[Attention] = field(default_factory=list)

    @property
    def size(self) -> tuple[int, int]:
        return self.images.shape[2], self.images.shape[3]

    @property
    def pictures(self) -> Tensor:
        """Return the images without their normalization."""
        return self.model.spec.normalization.undo(self.images)

    @property
    def features(self) -> Features:
        if self.layer is None:
            raise FovealError("A method that reads a layer must list Needs.ACTIVATIONS.")
        return self.layer

    @property
    def activations(self) -> Tensor:
        return self.features.activations

    @property
    def gradients(self) -> Tensor:
        """Return the gradient of the target's logit with respect to the activations."""
        if self.features.gradients is None:
            raise FovealError("A method that reads gradients must list Needs.GRADIENTS.")
        return self.features.gradients

    def score(self, images: Tensor, targets: Tensor) -> Tensor:
        """Run the model again, without gradients: the logit of each image's target."""
        return self.model.score(images, targets)
