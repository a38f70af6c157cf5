"""The training loop, which resumes from its last saved epoch."""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.optim.lr_scheduler import OneCycleLR, ReduceLROnPlateau

from foveal.errors import FovealError
from foveal.models.assumptions import TRAINING_PRECISION, precision_sentence
from foveal.models.hardware import trains_in_bfloat16, true_float32
from foveal.models.inputs import as_tensor
from foveal.models.model import Trainable
from foveal.tasks import DEFAULT_TASK, Task
from foveal.training.augment import augment
from foveal.training.batches import Batches, Examples
from foveal.training.checkpoints import read_checkpoint, write_checkpoint
from foveal.training.history import EPOCHS
from foveal.training.losses import balancing_weights, hits, losses
from foveal.training.objective import freeze, make_optimizer, training_memory
from foveal.training.recipe import Recipe


@dataclass(frozen=True)
class Job:
    """All that training sees. It is never handed a test image."""

    train: Examples
    validation: Examples
    recipe: Recipe
    seed: int
    device: torch.device
    checkpoint: Path
    #: Called after each step with the epochs done so far, as a fraction.
    on_step: Callable[[float], None] = lambda _: None
    task: Task = DEFAULT_TASK
    #: After the first epoch, one is saved only if so many seconds have passed since the last.
    save_every: float = 20


def fit(model: Trainable, job: Job) -> pd.DataFrame:
    """Train in place and return the table `EPOCHS`. With validation, the best epoch is kept."""
    with training_memory(job.recipe), true_float32(), _repeatable(job.device):
        learner, saved = _Learner(model, job), -math.inf
        if job.checkpoint.exists():
            learner.restore(read_checkpoint(job.checkpoint))
        while not learner.is_done:
            learner.run_epoch()
            if not learner.is_done and time.monotonic() - saved >= job.save_every:
                write_checkpoint(learner.state(), job.checkpoint)
                saved = time.monotonic()
    if learner.best:
        model.module.load_state_dict(learner.best)
    model.module.zero_grad()
    model.module.requires_grad_(True).cpu().to(memory_format=torch.contiguous_format).eval()
    model.assumptions[TRAINING_PRECISION] = precision_sentence(bfloat16=learner.bfloat16)
    history = pd.DataFrame(learner.history)
    return EPOCHS.checked(history.assign(kept=history.epoch == learner.best_epoch))


@contextmanager
def _repeatable(device: torch.device) -> Iterator[None]:
    """Ask CUDA for kernels that give the same weights in every run, as a processor's do."""
    if device.type != "cuda":
        yield
        return
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    was_on = torch.are_deterministic_algorithms_enabled()
    only_warned = torch.is_deterministic_algorithms_warn_only_enabled()
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        with torch.cuda.device(device):
            yield
    finally:
        torch.use_deterministic_algorithms(was_on, warn_only=only_warned)


class _Learner:
    def __init__(self, network: Trainable, job: Job) -> None:
        self.network, self.job, self.recipe = network, job, job.recipe
        self.module = network.module.to(job.device)
        network.lay_out_for(job.device)
        self.bfloat16 = trains_in_bfloat16(job.recipe.precision, job.device)
        weights = job.train.weights
        if job.recipe.balanced_sampling:
            weights = balancing_weights(job.train.truth) * (1 if weights is None else weights)
        self.batches = Batches(job.train, job.recipe.batch_size, job.seed, weights)
        self.optimizer = make_optimizer(self.module, job.recipe)
        self.cycle, self.plateau = self._cycle(), self._plateau()
        self.history: list[dict[str, float]] = []
        self.best: dict[str, Tensor] = {}
        self.best_epoch = 0
        #: For each part of this epoch: the sum of the losses, the hits and the images.
        self.totals: dict[str, Tensor] = {}

    @property
    def is_done(self) -> bool:
        recipe, epochs = self.recipe, len(self.history)
        has_stalled = 0 < recipe.early_stopping_patience <= epochs - self.best_epoch
        return epochs >= recipe.epochs or (has_stalled and epochs >= recipe.min_epochs)

    def run_epoch(self) -> None:
        self.totals = {}
        self._train(len(self.history))
        if len(self.job.validation):
            self._validate()
        rate = self.optimizer.param_groups[0]["lr"]
        row = {"epoch": len(self.history) + 1, "learning_rate": rate}
        for part, total in self.totals.items():
            loss, correct, count = total.tolist()
            row |= {f"{part}_loss": loss / count, f"{part}_accuracy": correct / count}
        self.history.append(row)
        self._choose_best()
        if self.plateau:
            self.plateau.step(row[f"validation_{self.recipe.monitor}"])

    def state(self) -> dict[str, Any]:
        plateau = self.plateau.state_dict() if self.plateau else {}
        return {
            "state_dict": self.module.state_dict(prefix="model."),
            "optimizer_states": [self.optimizer.state_dict()],
            "lr_schedulers": [self.cycle.state_dict()] if self.cycle else [],
            "foveal": [self.history, self.best, self.best_epoch, plateau],
        }

    def restore(self, state: dict[str, Any]) -> None:
        torch.nn.ModuleDict({"model": self.module}).load_state_dict(state["state_dict"])
        self.optimizer.load_state_dict(state["optimizer_states"][0])
        self.history, self.best, self.best_epoch, plateau = state["foveal"]
        if self.cycle:
            self.cycle.load_state_dict(state["lr_schedulers"][0])
        if self.plateau:
            self.plateau.load_state_dict(plateau)

    def _cycle(self) -> OneCycleLR | None:
        if self.recipe.schedule != "one-cycle":
            return None
        peaks = [group["lr"] for group in self.optimizer.param_groups]
        steps = self.recipe.epochs * len(self.batches)
        # Cycling would overwrite the momentum that the recipe gives to SGD.
        is_adamw = self.recipe.optimizer == "adamw"
        return OneCycleLR(self.optimizer, peaks, steps, cycle_momentum=is_adamw)

    def _plateau(self) -> ReduceLROnPlateau | None:
        if self.recipe.schedule != "plateau":
            return None
        return ReduceLROnPlateau(
            self.optimizer,
            mode="min" if self.recipe.monitor == "loss" else "max",
            factor=self.recipe.plateau_factor,
            patience=self.recipe.plateau_patience,
        )

    @torch.enable_grad()
    def _train(self, epoch: int) -> None:
        torch.manual_seed(int(np.random.SeedSequence([self.job.seed, epoch]).generate_state(1)[0]))
        freeze(self.module.train(), self.recipe, epoch)
        self.batches.epoch = epoch
        for step, (pixels, truth) in enumerate(self.batches, 1):
            self.optimizer.zero_grad()
            pictures = augment(as_tensor(pixels, self.job.device), self.recipe.augmentation)
            self._loss("train", pictures, truth).backward()
            self.optimizer.step()
            if self.cycle:
                self.cycle.step()
            self.job.on_step(epoch + step / len(self.batches))

    @torch.no_grad()
    def _validate(self) -> None:
        self.module.eval()
        for pixels, truth in Batches(self.job.validation, self.recipe.batch_size):
            self._loss("validation", as_tensor(pixels, self.job.device), truth)

    def _loss(self, part: str, pictures: Tensor, truth: Tensor) -> Tensor:
        """Return the batch's mean loss, and add the batch to this part's totals."""
        images, truth = self.network.spec.normalization.apply(pictures), truth.to(pictures.device)
        with torch.autocast(self.job.device.type, torch.bfloat16, self.bfloat16):
            logits = self.network.training_logits(images)
            each = losses(self.job.task, logits, truth, self.recipe)
        if not math.isfinite(each.sum().item()):
            raise FovealError(
                f"The {part} loss became NaN or infinite in epoch {len(self.history) + 1}. "
                "Lower training.learning_rate, or set training.precision to 'fp32'."
            )
        correct = hits(self.job.task, logits, truth)
        sums = torch.stack([each.detach(), correct.float(), torch.ones_like(each)]).sum(dim=1)
        self.totals[part] = self.totals.get(part, 0) + sums
        return each.mean()

    def _choose_best(self) -> None:
        if "validation" not in self.totals:
            self.best_epoch = len(self.history)
            return
        sign = 1 if self.recipe.monitor == "loss" else -1
        monitored = [sign * row[f"validation_{self.recipe.monitor}"] for row in self.history]
        self.best_epoch = int(np.argmin(monitored)) + 1
        if self.best_epoch == len(self.history):
            self.best = {k: v.to("cpu", copy=True) for k, v in self.module.state_dict().items()}
