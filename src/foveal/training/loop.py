"""The training loop, which resumes from its last epoch."""

import logging
import math
import pickle
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import pandas as pd
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.plugins.io import TorchCheckpointIO
from torch import Tensor
from torch.optim.lr_scheduler import OneCycleLR, ReduceLROnPlateau
from torch.utils.serialization import config as serialization

from foveal.errors import FovealError
from foveal.models.assumptions import TRAINING_PRECISION, precision_sentence
from foveal.models.hardware import trains_in_bfloat16, true_float32
from foveal.models.inputs import as_tensor
from foveal.models.model import Trainable
from foveal.tasks import DEFAULT_TASK, Task
from foveal.training.augment import augment
from foveal.training.batches import Batches, Examples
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


def fit(model: Trainable, job: Job) -> pd.DataFrame:
    """Train in place and return the table `EPOCHS`. With validation, the best epoch is kept."""
    learner = _Learner(model, job)
    bfloat16 = trains_in_bfloat16(job.recipe.precision, job.device)
    validation = Batches(job.validation, job.recipe.batch_size) if len(job.validation) else None
    for chatty in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    with warnings.catch_warnings(), _naming_stops(job), true_float32():
        warnings.filterwarnings("ignore", module="lightning")
        lightning.Trainer(
            accelerator=job.device.type,
            devices=1 if job.device.index is None else [job.device.index],
            precision="bf16-mixed" if bfloat16 else "32-true",
            max_epochs=job.recipe.epochs,
            limit_val_batches=None if validation else 0,
            num_sanity_val_steps=0,
            deterministic="warn" if job.device.type == "cuda" else None,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            # Inside a SLURM job, Lightning would otherwise treat the job's tasks as its own.
            plugins=[LightningEnvironment(), _QuickCheckpoints()],
        ).fit(
            learner,
            learner.batches,
            validation,
            ckpt_path=job.checkpoint if job.checkpoint.exists() else None,
            weights_only=True,
        )
    if learner.best:
        model.module.load_state_dict(learner.best)
    model.module.requires_grad_(True).to(memory_format=torch.contiguous_format).eval()
    model.assumptions[TRAINING_PRECISION] = precision_sentence(bfloat16=bfloat16)
    history = pd.DataFrame(learner.history)
    return EPOCHS.checked(history.assign(kept=history.epoch == learner.best_epoch))


@contextmanager
def _naming_stops(job: Job) -> Iterator[None]:
    try:
        with training_memory(job.recipe):
            yield
    except SystemExit:  # Lightning turns Ctrl-C and a job scheduler's SIGTERM into a silent exit
        raise KeyboardInterrupt from None
    except pickle.UnpicklingError:
        raise FovealError(
            f"{job.checkpoint} is damaged or holds pickled code, which Foveal never runs. Delete "
            "it, and this fold trains from the start."
        ) from None


class _QuickCheckpoints(TorchCheckpointIO):
    """Straight to the file, and without checksums, which torch writes but never reads."""

    def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
        settings: Any = serialization
        with settings.patch({"save.compute_crc32": False}), Path(path).open("wb") as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:
                if isinstance(error.__context__, OSError):  # torch hides a full disk behind it
                    raise error.__context__ from None
                raise


class _Learner(lightning.LightningModule):
    def __init__(self, model: Trainable, job: Job) -> None:
        super().__init__()
        self.model, self.job, self.recipe = model.module.train(), job, job.recipe
        self.network, self.normalization = model, model.spec.normalization
        model.lay_out_for(job.device)
        weights = job.train.weights
        if job.recipe.balanced_sampling:
            weights = balancing_weights(job.train.truth) * (1 if weights is None else weights)
        self.batches = Batches(job.train, job.recipe.batch_size, job.seed, weights)
        self.history: list[dict[str, float]] = []
        self.best: dict[str, Tensor] = {}
        self.best_epoch = 0
        self.totals: dict[str, Tensor] = {}
        self.plateau: ReduceLROnPlateau | None = None
        self.plateau_state: dict[str, Any] = {}

    def configure_optimizers(self) -> Any:
        recipe, optimizer = self.recipe, make_optimizer(self.model, self.recipe)
        if recipe.schedule == "plateau":
            # Stepped here, because Lightning steps it only after the epoch's checkpoint.
            self.plateau = ReduceLROnPlateau(
                optimizer,
                mode="min" if recipe.monitor == "loss" else "max",
                factor=recipe.plateau_factor,
                patience=recipe.plateau_patience,
            )
            if self.plateau_state:
                self.plateau.load_state_dict(self.plateau_state)
        if recipe.schedule != "one-cycle":
            return optimizer
        peaks = [group["lr"] for group in optimizer.param_groups]
        steps = recipe.epochs * len(self.batches)
        # Cycling would overwrite the momentum that the recipe gives to SGD.
        cycle = OneCycleLR(optimizer, peaks, steps, cycle_momentum=recipe.optimizer == "adamw")
        return [optimizer], [{"scheduler": cycle, "interval": "step"}]

    def on_train_epoch_start(self) -> None:
        epoch = len(self.history)
        torch.manual_seed(int(np.random.SeedSequence([self.job.seed, epoch]).generate_state(1)[0]))
        freeze(self.model, self.recipe, epoch)
        self.totals = {}

    def training_step(self, batch: list[Tensor], index: int) -> Tensor:
        with torch.autocast(self.device.type, enabled=False):
            pictures = augment(as_tensor(batch[0], self.device), self.recipe.augmentation)
        loss = self._loss("train", self._logits(pictures), batch[1])
        self.job.on_step(len(self.history) + (index + 1) / len(self.batches))
        return loss

    def validation_step(self, batch: list[Tensor], _index: int) -> None:
        self._loss("validation", self._logits(as_tensor(batch[0], self.device)), batch[1])

    def on_train_epoch_end(self) -> None:
        rate = self.trainer.optimizers[0].param_groups[0]["lr"]
        row = {"epoch": len(self.history) + 1, "learning_rate": rate}
        for part, total in self.totals.items():
            loss, correct, count = total.tolist()
            row |= {f"{part}_loss": loss / count, f"{part}_accuracy": correct / count}
        self.history.append(row)
        self.batches.epoch = len(self.history)
        self._choose_best()
        if self.plateau:
            self.plateau.step(row[f"validation_{self.recipe.monitor}"])
        patience, epochs = self.recipe.early_stopping_patience, len(self.history)
        if patience and epochs >= self.recipe.min_epochs and epochs - self.best_epoch >= patience:
            self.trainer.should_stop = True
        elif epochs < self.recipe.epochs:
            draft = self.job.checkpoint.with_suffix(".draft")
            self.trainer.save_checkpoint(draft, weights_only=False)
            draft.replace(self.job.checkpoint)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        plateau = self.plateau.state_dict() if self.plateau else {}
        checkpoint["foveal"] = [self.history, self.best, self.best_epoch, plateau]

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history, self.best, self.best_epoch, self.plateau_state = checkpoint["foveal"]
        self.batches.epoch = len(self.history)

    def _logits(self, pictures: Tensor) -> Tensor:
        return self.network.training_logits(self.normalization.apply(pictures))

    def _loss(self, part: str, logits: Tensor, truth: Tensor) -> Tensor:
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
            self.best = {k: v.to("cpu", copy=True) for k, v in self.model.state_dict().items()}
