import resource
from dataclasses import replace

import numpy as np
import pytest
import torch
from builders import small_cnn

from foveal import FovealError
from foveal.models.adapters import as_model
from foveal.store.arrays import ArrayFile
from foveal.tasks import DEFAULT_TASK, Multilabel
from foveal.training.augment import augment
from foveal.training.batches import Batches, Examples
from foveal.training.loop import Job, fit
from foveal.training.losses import balancing_weights, losses
from foveal.training.objective import freeze
from foveal.training.predict import predict
from foveal.training.recipe import Augmentation, Recipe


@pytest.fixture
def job(tmp_path):
    """Red and green noise: 24 pictures to train on and 8 to validate."""
    classes = np.arange(32) % 2
    pictures = np.random.default_rng(0).integers(0, 200, (32, 16, 16, 3), np.uint8)
    pictures[np.arange(32), :, :, classes] += 50
    np.save(tmp_path / "x.npy", pictures)
    parts = np.arange(24), np.arange(24, 32)
    sets = (Examples(ArrayFile(tmp_path / "x.npy"), rows, classes[rows]) for rows in parts)
    recipe = Recipe(
        epochs=6, batch_size=8, learning_rate=0.03, augmentation=Augmentation(shift=0.1)
    )
    return Job(*sets, recipe, 0, torch.device("cpu"), tmp_path / "last.ckpt")


def changed(job, **settings):
    return replace(job, recipe=job.recipe.model_copy(update=settings))


def test_a_disk_that_fills_in_the_middle_of_a_tensor_gives_the_systems_error(job):
    model, before = small_cnn(2), resource.getrlimit(resource.RLIMIT_FSIZE)
    model.register_buffer("large", torch.zeros(40_000_000, dtype=torch.uint8))
    resource.setrlimit(resource.RLIMIT_FSIZE, (30_000_000, before[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            fit(as_model(model), job)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_it_learns(job, precision):
    model = small_cnn(2)
    fit(as_model(model), changed(job, precision=precision))
    found = predict(as_model(model).using(job.task), job.validation.pictures, job.validation.rows)
    assert (found.argmax(axis=1) == job.validation.truth).all()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"schedule": "plateau", "plateau_patience": 1, "monitor": "accuracy", "unfreeze_every": 1},
    ],
)
@pytest.mark.parametrize(("save_every", "epochs_left"), [(0, 3), (1000, 5)])
def test_a_resumed_run_equals_an_unbroken_one(job, settings, save_every, epochs_left):
    job = replace(changed(job, **settings), save_every=save_every)
    whole, resumed, steps = small_cnn(2), small_cnn(2), []
    history = fit(as_model(whole), job)
    job.checkpoint.unlink()

    def crash(done):
        if done > 3.5:
            raise RuntimeError

    with pytest.raises(RuntimeError):
        fit(as_model(small_cnn(2)), replace(job, on_step=crash))
    assert fit(as_model(resumed), replace(job, on_step=steps.append)).equals(history)
    assert len(steps) == epochs_left * 3
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_the_kind_of_label_gives_the_loss_and_the_accuracy(job):
    """The first finding is "red". The second is unknown, and must count for neither."""
    truth = np.float32([[1, np.nan], [0, np.nan]] * 12)
    nothing, task = replace(job.validation, rows=np.arange(0)), Multilabel(("red", "other"))
    job = replace(job, train=replace(job.train, truth=truth), validation=nothing, task=task)
    history = fit(as_model(small_cnn(2)), job)
    assert history.train_accuracy.iloc[-1] == 1 and history.train_loss.iloc[-1] < np.log(2) / 2


def test_sgd_keeps_its_momentum_under_the_default_schedule(job, monkeypatch):
    used, step = set(), torch.optim.SGD.step

    def watched(optimizer, closure=None):
        used.update(group["momentum"] for group in optimizer.param_groups)
        return step(optimizer, closure)

    monkeypatch.setattr(torch.optim.SGD, "step", watched)
    fit(as_model(small_cnn(2)), changed(job, epochs=1, optimizer="sgd", momentum=0.3))
    assert used == {0.3}


def test_a_resumed_run_never_runs_pickled_code(job, capsys):
    class Code:
        def __reduce__(self):
            return print, ("ran",)

    torch.save({"state_dict": Code()}, job.checkpoint)
    with pytest.raises(FovealError, match="Delete it"):
        fit(as_model(small_cnn(2)), job)
    assert "ran" not in capsys.readouterr().out


def test_a_checkpoint_that_was_cut_short_names_the_remedy(job):
    fit(as_model(small_cnn(2)), changed(job, epochs=2))
    job.checkpoint.write_bytes(job.checkpoint.read_bytes()[:1000])
    with pytest.raises(FovealError, match="Delete it"):
        fit(as_model(small_cnn(2)), job)


def test_running_out_of_memory_names_the_batch_size(job):
    def full(_done):
        raise torch.OutOfMemoryError

    with pytest.raises(FovealError, match=r"8 images at once. Lower training.batch_size"):
        fit(as_model(small_cnn(2)), replace(job, on_step=full))


def test_frozen_layers_keep_their_weights(job):
    model, start = small_cnn(2), small_cnn(2)
    fit(as_model(model), changed(job, frozen_share=0.34))
    assert model[0].weight.equal(start[0].weight)
    assert not model[4].weight.equal(start[4].weight)


def test_balanced_sampling_evens_out_the_classes(job):
    skewed = replace(job.train, truth=(np.arange(24) < 3).astype(int))
    weights = balancing_weights(skewed.truth)
    epochs = (Batches(skewed, 8, 0, weights, epoch=epoch) for epoch in range(40))
    drawn = torch.cat([classes for epoch in epochs for _, classes in epoch])
    assert drawn.float().mean() == pytest.approx(0.5, abs=0.05)


def test_shifts_reach_their_stated_share_of_the_side():
    pictures = torch.zeros(300, 3, 50, 50)
    pictures[:, :, 24:26, 24:26] = 1
    torch.manual_seed(0)
    columns = augment(pictures, Augmentation(shift=0.1)).sum(dim=(1, 2))
    moved = columns @ torch.arange(50.0) / columns.sum(dim=1) - 24.5
    assert (moved.min(), moved.max()) == pytest.approx((-5, 5), abs=0.2)


def test_the_focal_loss_is_the_smoothed_cross_entropy_times_its_factor():
    logits = torch.tensor([[1.0, -0.5, 0.2]])
    p = logits.softmax(1)[0].numpy()
    smoothed = -(0.95 * np.log(p[2]) + 0.05 * np.log(p).mean())
    found = losses(
        DEFAULT_TASK, logits, torch.tensor([2]), Recipe(label_smoothing=0.05, focal_gamma=2)
    )
    assert found.item() == pytest.approx((1 - p[2]) ** 2 * smoothed)


def test_early_stopping_waits_for_its_minimum_and_the_rate_falls_on_a_plateau(job):
    """Validation labels are the wrong way round, so learning only makes them worse."""
    job = replace(job, validation=replace(job.validation, truth=1 - job.validation.truth))
    settings = {"schedule": "plateau", "plateau_patience": 1, "head_learning_rate": 0.1}
    job = changed(job, epochs=20, min_epochs=6, early_stopping_patience=2, **settings)
    model = small_cnn(2)
    history = fit(as_model(model), job)
    assert history.kept.tolist() == [True] + [False] * 5
    assert history.learning_rate.tolist() == pytest.approx([0.03] * 3 + [0.015] * 2 + [0.0075])
    p = predict(as_model(model).using(job.task), job.validation.pictures, job.validation.rows)
    assert -np.log(p[range(8), job.validation.truth]).mean() == pytest.approx(
        history.validation_loss[0], rel=0.05
    )


def test_gradual_unfreezing_starts_at_the_head():
    model, recipe = small_cnn(2), Recipe(unfreeze_every=2)
    learning = []
    for epoch in (0, 2, 8):
        freeze(model, recipe, epoch)
        learning.append([model[i].weight.requires_grad for i in (0, 1, 4, 8)])
    assert learning == [[False, True, False, True], [False, True, True, True], [True] * 4]
