"""Everything beside the weights that is needed to rebuild and feed a model."""

from dataclasses import replace
from typing import Any, Self

from pydantic import Field

from foveal.data.formats.base import PixelRange
from foveal.data.preprocessing import Preprocessing
from foveal.models.input_settings import Channels, Mean, Std
from foveal.options import Options
from foveal.tasks import DEFAULT_TASK, Task, stored_task
from foveal.tasks.returns import Returns

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
#: Begins the backbone's name of a model that was given to `foveal.audit`.
IN_MEMORY = "memory:"
#: Begins that of a file which holds a whole network. The name of its format follows.
IN_FILE = "file:"
#: Takes the place of the format for a function in a Python file.
OF_FUNCTION = "Python"


class Architecture(Options):
    """`backbone` is a timm name, `torchvision:NAME`, or a `transformers` name or folder."""

    backbone: str = "resnet18.a1_in1k"
    backbone_options: dict[str, Any] = Field(default_factory=dict)
    head_hidden: int = Field(0, ge=0)  # 0: the backbone's own linear head
    head_dropout: float = Field(0.5, ge=0, lt=1)

    @property
    def is_in_memory(self) -> bool:
        return self.backbone.startswith(IN_MEMORY)

    @property
    def is_in_file(self) -> bool:
        return self.backbone.startswith(IN_FILE)


class ModelCard(Options):
    architecture: Architecture
    classes: tuple[str, ...]
    preprocessing: Preprocessing
    channels: Channels = "rgb"
    #: In the order of the `channels`.
    mean: Mean = IMAGENET_MEAN
    std: Std = IMAGENET_STD
    #: Where the size and those three are from, until the card is stored.
    sources: dict[str, str] = Field(default_factory=dict, exclude=True)
    #: For each of two classes, Youden's threshold on its probability, from the validation images.
    thresholds: dict[str, float] = Field(default_factory=dict)
    outputs: int | None = None  # 1 where one logit tells two classes apart
    #: What the user says that the outputs are, where their values and their number do not tell.
    returns: Returns | None = None
    transformers_config: dict[str, Any] | None = None
    synthetic: bool = False
    #: The values of black and white, if one range was given for all images that it learned from.
    pixel_range: PixelRange | None = None
    #: The structures on which training rewarded its map.
    guided: tuple[str, ...] = ()
    #: The kind of label, as `Task.stored` gives it. Empty for classes.
    task: dict[str, Any] = Field(default_factory=dict)

    @property
    def own_task(self) -> Task:
        return replace(stored_task(self.task), outputs=self.classes)

    def with_task(self, task: Task) -> Self:
        stored = {} if task.kind == DEFAULT_TASK.kind else task.stored()
        return self.model_copy(update={"classes": task.outputs, "task": stored})
