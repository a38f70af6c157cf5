"""Every value that refers to a label is a label. All images are synthetic."""

import pandas as pd
import pytest
from builders import command, tiny_study, write_dataset
from reader_studies import write_source

from foveal import FovealError
from foveal.data.cohort import DatasetSettings
from foveal.data.pixels import PixelSettings
from foveal.ingest.gather import gather
from foveal.rating.own_maps import pool_from_own_maps
from foveal.rating.screened import Screened
from foveal.rating.selection import CreateOptions, choose_cases
from foveal.tasks import Classes
from foveal.tasks.labels import MAX_CLASSES

COMPOSED, DECOMPOSED = "œdème", "œde\u0300me"


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["1.0", "1,0", "1.0", "1", "0"], ["1", "1", "1", "1", "0"]),
        ([COMPOSED, DECOMPOSED, COMPOSED], [COMPOSED] * 3),
        (["dry AMD", "Dry\xa0 AMD", "dry AMD"], ["dry AMD"] * 3),
    ],
)
def test_one_label_in_several_forms_is_one_class(cells, labels):
    assert Classes().read_labels(cells) == labels


@pytest.mark.parametrize(
    "cells", [["0.0", "1.0"], [DECOMPOSED, "ER+", "ER-"], ["1.1", "1.10", "1"], ["1-2", "12"]]
)
def test_labels_in_one_form_stay_as_they_are_written(cells):  # stored digests depend on it
    assert Classes().read_labels(cells) == cells


@pytest.mark.parametrize("cells", [["non-glaucoma", "non glaucoma"], ["01", "1"], ["R1", "R 1"]])
def test_labels_that_look_like_one_are_refused(cells):
    with pytest.raises(FovealError, match="look like one"):
        Classes().read_labels(cells)


def test_settings_name_a_label_in_any_form(tmp_path):
    task = Classes().for_model(["1", "0"], pd.Series(["0.0", "1.0"]), "1,0")
    assert task == Classes(("1.0", "0.0"), "1.0")
    manifest = write_dataset(tmp_path, patients=4, labels=("0", "1.0", COMPOSED, "all"))
    source = DatasetSettings(source=manifest, name="d", leave_out=("1", DECOMPOSED, "ALL"))
    assert set(gather([source], Classes()).images.label) == {"0"}


@pytest.mark.parametrize(
    ("outputs", "positive", "message"),
    [
        (
            ["well", "sick"],
            "sik",
            "positive_class: the model has no class 'sik'.*Did you mean 'sick'",
        ),
        (["well", "sick", "Sick"], "", "'sick' twice"),
        (["well", "sick", "all"], "", "A class is named 'all'"),
        (["well", "sick", "#N/A"], "", "where a formula failed"),
        ([str(n) for n in range(MAX_CLASSES + 1)], "", "201 classes, and the limit is 200"),
    ],
)
def test_a_model_with_impossible_classes_is_refused(outputs, positive, message):
    with pytest.raises(FovealError, match=message):
        Classes().for_model(outputs, pd.Series(["well", "sick"]), positive)


def test_a_class_named_all_is_refused_before_any_work(tmp_path):
    study = tiny_study(write_dataset(tmp_path, patients=2, labels=("all", "none")))
    with pytest.raises(FovealError, match="named 'all'"):
        gather(study.datasets, Classes())


def with_predictions(folder, calls):
    manifest = write_source(folder, patients=2, labels=("0", "1")) / "manifest.csv"
    pd.read_csv(manifest).assign(predicted=calls).to_csv(manifest, index=False)
    return manifest


@pytest.mark.parametrize(
    ("calls", "status", "message"),
    [
        (
            ["0", "0", "sick", "sick"],
            2,
            "predicted is 'sick', which is not a label, and it is never '1'",
        ),
        (["0", "2", "1.0", "NA"], 0, "predicted is '2' for 1 of the images"),
    ],
)
def test_a_prediction_that_is_no_label_is_named(tmp_path, capsys, calls, status, message):
    manifest = with_predictions(tmp_path / "in", calls)
    assert command("check", manifest, "--out", tmp_path / "out") == status
    assert message in " ".join("".join(capsys.readouterr()).split())
    assert message in pool_from_own_maps(manifest, PixelSettings()).warnings[0]


def test_raters_see_predictions_spelled_like_the_labels(tmp_path):
    pool = pool_from_own_maps(
        with_predictions(tmp_path, ["0.0", "1.0", "1.0", "0.0"]), PixelSettings()
    )
    assert [(c.diagnosis, c.correct) for c in pool.cases] == list(
        zip("0110", [True, False, True, False], strict=True)
    )
    options = CreateOptions(phase="screen", classes=("1.0",), cases=1)
    assert choose_cases(pool, options, [], Screened())["screening"][0].label == "1"
