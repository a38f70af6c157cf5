"""Make a backbone that was published for three colors take one gray channel."""

from torch import nn

from foveal.errors import FovealError


def first_convolution(network: nn.Module) -> nn.Conv2d | None:
    return next((one for one in network.modules() if isinstance(one, nn.Conv2d)), None)


def take_one_channel(network: nn.Module) -> None:
    """Sum the first layer's weights over the colors, so that it sees gray as it did before."""
    first = first_convolution(network)
    if first and first.in_channels == 1:
        return
    if not first or first.groups > 1 or getattr(network, "transform_input", False):
        raise FovealError(
            f"{type(network).__name__} cannot be built for one channel. Leave channels out, and "
            "set gray = true under [preprocessing]."
        )
    first.weight, first.in_channels = nn.Parameter(first.weight.detach().sum(1, keepdim=True)), 1
    for module in network.modules():  # those of `transformers` compare their input with this
        if getattr(module, "num_channels", None) == 3 and first in module.modules():
            vars(module)["num_channels"] = 1
