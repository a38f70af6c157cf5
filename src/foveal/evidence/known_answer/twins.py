"""Fine-tune two copies of a network, each to tell the variant of one mark."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from foveal.evidence.known_answer.marks import Marked
from foveal.models.hardware import true_float32
from foveal.models.memory import needing_memory
from foveal.models.model import Model
from foveal.stats.arrays import Array
from foveal.tasks import Classes
from foveal.training.objective import freeze
from foveal.training.recipe import Recipe

BATCH = 8
#: A twin has learned its mark when it got so many fresh images right in a row.
_IN_A_ROW = 48
_WARM_UP = 5
_NO_MEMORY = "in training the twins", "Set trust.known_answer = false, or use another device."
_RATE, _TRANSFORMER_RATE = 1e-3, 2e-4


class Twin:
    """The model's own head stays: its first two scores stand for the two variants."""

    def __init__(self, network: Model, mark: int, *, bfloat16: bool) -> None:
        self.network, self.mark, self.bfloat16 = network.trainable(), mark, bfloat16
        self.device = network.device
        self.network.lay_out_for(self.device)
        self.steps, self._offset, self._scale = 0, 0.0, 1.0

    def center(self, marked: Sequence[Marked]) -> None:
        """Bring the output to the size of a logit, since it may be a value such as an age."""
        outputs = self.network.logits(self.inputs(marked))
        if outputs.shape[1] == 1:
            self._offset, self._scale = outputs.mean().item(), max(1, outputs.std().item())

    def inputs(self, marked: Sequence[Marked]) -> Tensor:
        return self.network.images(np.stack([one.picture for one in marked]))

    def train(self, draw: Callable[[], Marked], steps: int, frozen_share: float) -> None:
        """Stop as soon as the mark is learned. Nothing but `draw` is random."""
        module = self.network.module
        freeze(module, Recipe(frozen_share=frozen_share), 0)
        learning = [parameter for parameter in module.parameters() if parameter.requires_grad]
        rate = _TRANSFORMER_RATE if self.network.blocks() else _RATE
        optimizer = torch.optim.AdamW(learning, rate, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1 / _WARM_UP, total_iters=_WARM_UP)
        in_a_row = 0
        for _ in range(steps):
            batch = [draw() for _ in range(BATCH)]
            with torch.enable_grad(), true_float32(), needing_memory(*_NO_MEMORY):
                with torch.autocast(self.device.type, torch.bfloat16, self.bfloat16):
                    scores, truth = self._scores(batch), self._truth(batch)
                functional.cross_entropy(scores, truth).backward()
            nn.utils.clip_grad_norm_(learning, 1)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            self.steps += 1
            in_a_row = in_a_row + BATCH if scores.argmax(dim=1).equal(truth) else 0
            if in_a_row >= _IN_A_ROW:
                break

    def log_odds(self, marked: Sequence[Marked]) -> Array:
        """Return the log-odds of the second variant against the first."""
        with self.network.running():
            parts = (marked[start : start + BATCH] for start in range(0, len(marked), BATCH))
            return torch.cat([self._scores(part).diff()[:, 0] for part in parts]).cpu().numpy()

    def _scores(self, marked: Sequence[Marked]) -> Tensor:
        logits = (self.network.training_logits(self.inputs(marked)) - self._offset) / self._scale
        return Classes().scores(logits)[:, :2]

    def _truth(self, marked: Sequence[Marked]) -> Tensor:
        return torch.tensor([one.variants[self.mark] for one in marked], device=self.device)
