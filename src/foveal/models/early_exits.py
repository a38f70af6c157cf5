"""Ask what each of a transformer's last blocks would answer if it were the last."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from torch import Tensor, nn

from foveal.models.attention import exposed_attention
from foveal.models.families.base import Family


def early_exits(family: Family, images: Tensor, depth: int) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield each block's attention, and the logits when the head reads that block's mean token."""
    blocks = family.blocks()
    modules = [family.model.get_submodule(block.name) for block in blocks]
    attention: list[Tensor] = []
    outputs: list[Any] = []
    with ExitStack() as hooks:
        for block, module in zip(blocks[-depth:], modules[-depth:], strict=True):
            attends = family.model.get_submodule(block.attention)
            hooks.enter_context(exposed_attention(attends, partial(_kept, attention)))
            hooks.enter_context(module.register_forward_hook(lambda *call: outputs.append(call[2])))
        family.logits(images)
    for probabilities, output in zip(attention, outputs, strict=True):
        with _returning(modules, _mean_token(output)):
            logits = family.logits(images)
        yield probabilities, logits


def _kept(found: list[Tensor], probabilities: Tensor) -> Tensor:
    found.append(probabilities if probabilities.requires_grad else probabilities.requires_grad_())
    return found[-1]


def _mean_token(output: Any) -> Any:
    """Put the mean token in every place of a block's output, since a head may read any."""
    if isinstance(output, Tensor):
        return output.mean(dim=1, keepdim=True).expand_as(output)
    return (_mean_token(output[0]), *output[1:])


@contextmanager
def _returning(blocks: list[nn.Module], output: Any) -> Iterator[None]:
    """Skip all blocks, so that a pass costs only the patch embedding and the head."""
    own = [vars(block).get("forward") for block in blocks]
    try:
        for block in blocks:
            vars(block)["forward"] = lambda *_, **__: output
        yield
    finally:
        for block, forward in zip(blocks, own, strict=True):
            del vars(block)["forward"]
            if forward:
                vars(block)["forward"] = forward
