"""Only the preset's own recipe is shortened, and never a folder's finished training."""

from pathlib import Path
from unittest.mock import patch

import pytest
from builders import tiny_study, write_dataset

from foveal.config.study_file import resolve
from foveal.pipeline.run import run_study
from foveal.progress import Reporter
from foveal.training.recipe import Recipe

REMEDY = {"remedy_for": "resnet18", "training": {"balance_within": "site"}}


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({}, [300]),
        ({"model": {"backbone": "resnet18.a1_in1k"}}, [300]),
        ({"training": {"precision": "fp32", "augmentation": {"flip": 0}}}, [300]),
        ({"models": [REMEDY]}, [300, 300]),
        ({"training": {"epochs": 8, "short_from": 50}}, [50]),
        ({"training": {"epochs": 10}}, [0]),
        ({"training": {"learning_rate": 1e-3}, "models": [REMEDY]}, [0, 0]),
        ({"models": [REMEDY | {"training": {"epochs": 10}}]}, [300, 0]),
        ({"model": {"backbone": "deit_tiny_patch16_224"}}, [0]),
        ({"model": {"weights": "random"}}, [0]),
        ({"preset": "frozen"}, [0]),
    ],
)
def test_what_a_user_sets_is_not_shortened(written, expected):
    study = resolve({"datasets": [{"source": "x.csv"}]} | written, Path())
    assert [model.training.short_from for model in study.models] == expected


def test_a_short_recipe_has_the_same_sum_of_rates():
    short = Recipe(epochs=5, learning_rate=0.3, head_learning_rate=0.6).shortened()
    assert (short.epochs, short.learning_rate, short.head_learning_rate) == (3, 0.5, 1)


def test_a_folder_keeps_the_length_that_it_was_begun_with(tmp_path):
    manifest = write_dataset(tmp_path / "data", patients=8, per_patient=1)

    def train_and_stop(graph, reporter, **_):
        models = [fold.model for fold in graph.folds]
        outdated = sum(bool(model.outdated()) for model in models)
        for model in models:
            model.make(reporter)
        rate = models[0].plan.settings.training.learning_rate
        raise InterruptedError([outdated, len(models[0].history()), rate])

    def trained(out, short_from):
        """Return how many folds had to be trained, their epochs and their learning rate."""
        study = tiny_study(manifest, training={"short_from": short_from})
        with (
            patch("foveal.pipeline.run.dry_run", train_and_stop),
            pytest.raises(InterruptedError) as stopped,
        ):
            run_study(study, tmp_path / out, Reporter())
        return stopped.value.args[0]

    in_each_fold = 4
    assert trained("new", in_each_fold) == [2, 1, 2e-3]
    assert trained("new", in_each_fold) == [0, 1, 2e-3]
    assert trained("begun", in_each_fold + 1) == [2, 2, 1e-3]
    assert trained("begun", 0) == trained("begun", in_each_fold) == [0, 2, 1e-3]
