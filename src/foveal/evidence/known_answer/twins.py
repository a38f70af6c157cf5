"""Fine-tune two copies of a network, each to tell the variant of one mark."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from foveal.evidence.known_answer.marks import BATCH, Marked, contrasting
from foveal.models.hardware import true_float32
from foveal.models.heads import head_names
from foveal.models.memory import needing_memory
from foveal.models.model import Model
from foveal.stats.arrays import Array
from foveal.tasks import Classes
from foveal.training.objective import freeze
from foveal.training.recipe import Recipe

#: The learning rate, and the least steps. With fewer, a twin's features still show the decoy, and
#: maps that ignore the class would fail for that.
_USUAL, _TRANSFORMER = (1e-3, 18), (4e-4, 10)
#: A twin that is sent back to learn takes at least so many steps.
_AGAIN = 6
#: It seems to have learned its mark when it got so many fresh images right in a row.
_IN_A_ROW = 24
#: It gives up if it got under 60% right, over 40% of the steps that it may take.
_GUESSING, _PATIENCE = 0.6, 0.4
#: The head keeps this share of its weights, and learns so many times as fast as the rest.
_HEAD_KEPT, _HEAD_HASTE = 0.05, 10
#: The penalty on the square of a batch's mean log-odds. Far from 0, a probability would round.
_DRIFT = 0.002
_WARM_UP = 2
_NO_MEMORY = "in training the twins", "Set trust.known_answer = false, or use another device."


class Twin:
    """The first two scores of the model's own head stand for the two variants.

    That head starts nearly blank. What it knew of a disease would stay in the explained score,
    and a map that showed it would be marked wrong.
    """

    def __init__(self, network: Model, mark: int, *, bfloat16: bool) -> None:
        self.network, self.mark, self.bfloat16 = network.trainable(), mark, bfloat16
        self.device, module = network.device, self.network.module
        self.network.lay_out_for(self.device)
        self.steps, self._offset, self._scale, self._threshold = 0, 0.0, 1.0, 0.0
        heads = map(module.get_submodule, head_names(module))
        self._head = {last for head in heads for last in list(head.parameters())[-2:]}
        for parameter in self._head:
            parameter.detach().mul_(_HEAD_KEPT)

    def center(self, marked: Sequence[Marked]) -> None:
        """Bring the output to the size of a logit, since it may be a value such as an age."""
        outputs = self.network.logits(self.inputs(marked))
        if outputs.shape[1] == 1:
            self._offset, self._scale = outputs.mean().item(), max(1, outputs.std().item())

    def inputs(self, marked: Sequence[Marked]) -> Tensor:
        return self.network.images(np.stack([one.picture for one in marked]))

    def train(self, draw: Callable[[], Marked], steps: int, frozen_share: float) -> bool:
        """Stop as soon as the mark seems learned, and say whether it does. Only `draw` is random.

        Half of a batch has each variant, so its mean log-odds are the threshold between them.
        No step is then spent on finding one.
        """
        module = self.network.module
        freeze(module, Recipe(frozen_share=frozen_share), 0)
        learning = [parameter for parameter in module.parameters() if parameter.requires_grad]
        rate, least = _TRANSFORMER if self.network.blocks() else _USUAL
        groups: list[dict[str, Any]] = [
            {"params": [one for one in learning if one not in self._head]},
            {"params": [one for one in learning if one in self._head], "lr": _HEAD_HASTE * rate},
        ]
        optimizer = torch.optim.AdamW(groups, rate, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1 / _WARM_UP, total_iters=_WARM_UP)
        least, patience = max(least - self.steps, _AGAIN), int(_PATIENCE * steps) + 1
        right = list[bool]()
        for step in range(steps + 1):
            batch = contrasting(draw, self.mark)
            signs = torch.tensor([one.sign(self.mark) for one in batch], device=self.device)
            with torch.enable_grad(), true_float32(), needing_memory(*_NO_MEMORY):
                odds = self._odds(batch)
                leads, self._threshold = signs * (odds - odds.mean()), odds.mean().item()
                right += (leads > 0).tolist()
                has_learned = step >= least and all(right[-_IN_A_ROW:])
                guesses = step >= patience and np.mean(right[-patience * BATCH :]) < _GUESSING
                if has_learned or guesses or step == steps:
                    break
                (functional.softplus(-leads).mean() + _DRIFT * odds.mean() ** 2).backward()
            nn.utils.clip_grad_norm_(learning, 1)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            self.steps += 1
        return has_learned

    def log_odds(self, marked: Sequence[Marked]) -> Array:
        """Return the log-odds of the second variant against the first."""
        with self.network.running():
            parts = (marked[start : start + BATCH] for start in range(0, len(marked), BATCH))
            return torch.cat([self._odds(part) for part in parts]).cpu().numpy() - self._threshold

    def _odds(self, marked: Sequence[Marked]) -> Tensor:
        images = self.inputs(marked)
        with torch.autocast(self.device.type, torch.bfloat16, self.bfloat16):
            logits = self.network.training_logits(images)
        return Classes().scores((logits - self._offset) / self._scale)[:, :2].diff()[:, 0]
