"""What `--label` and `--task` make of a manifest."""

import pandas as pd
import pytest
import timm
import torch
from builders import TINY, cohort_of, command, tiny_study, write_dataset

from foveal.errors import FovealError
from foveal.store.common_columns import LABEL
from foveal.store.tables import Table


@pytest.fixture
def findings(tmp_path):
    manifest = write_dataset(tmp_path / "data", patients=4, per_patient=1)
    table = pd.read_csv(manifest).drop(columns="label").assign(age=[50, 60, 70, 80])
    table.assign(label_amd=[1, 0, 1, 0], label_dr=[0, 0, 1, 1]).to_csv(manifest, index=False)
    return manifest


def test_one_finding_of_a_multilabel_study_is_two_named_classes(findings):
    study = tiny_study(findings, task={"kind": "multilabel"})
    cohort = cohort_of(study.with_task(None, "amd"))
    labels = cohort.images.label
    assert labels.tolist() == ["amd", "negative"] * 2
    assert cohort.task.for_model(["amd", "negative"], labels, "").positive == "amd"
    assert cohort_of(study.with_task(None, "findings")).task.findings == ("amd", "dr")
    with pytest.raises(FovealError, match="name no finding"):
        cohort_of(study.with_task("multilabel", "age"))


def test_a_folder_without_labels_can_join_a_study_that_names_its_label(findings, tmp_path):
    write_dataset(tmp_path / "new", patients=2, per_patient=1, seed=1).unlink()
    datasets = [{"source": str(findings)}, {"source": str(tmp_path / "new"), "role": "external"}]
    study = tiny_study(findings, datasets=datasets, task={"kind": "regression", "label": "age"})
    cohort = cohort_of(study)
    assert not cohort.problems
    assert cohort.images.label.tolist() == ["50", "60", "70", "80", "", ""]


def test_negative_values_stay_numbers_in_a_table_and_formulas_stay_text(tmp_path):
    Table("t", "image", LABEL).write(pd.DataFrame({"label": ["-9.33", "-1e-05", "-1+2"]}), tmp_path)
    assert (tmp_path / "t.csv").read_text().split()[1:] == ["-9.33", "-1e-05", "'-1+2"]


def test_the_order_of_a_graders_outputs_is_not_taken_for_that_of_its_grades(findings, tmp_path):
    weights = timm.create_model("resnet10t", num_classes=3, **TINY).state_dict()
    head = {"fc.weight": 0 * weights["fc.weight"], "fc.bias": torch.tensor([0.1, 0.8, 0.1]).log()}
    torch.save(weights | head, tmp_path / "grader.pth")
    line = ["explain", findings.parent / "00-0.png", "--model", tmp_path / "grader.pth"]
    line += ["--backbone", "resnet10t", "--size", 32, "--task", "ordinal", "--method", "grad-cam"]
    line += ["--backbone-option", "channels=[8,8,8,8]", "--backbone-option", "output_stride=8"]
    line += ["--mean", 0, "--std", 1, "--out", tmp_path / "maps", "--classes"]
    assert command(*line, "mild,none,severe") == 2
    for options, target in (
        (["mild,none,severe", "--grades", "none,mild,severe"], "mild or worse"),
        (["1,0,2"], "grade 1 or worse"),
    ):
        assert command(*line, *options) == 0
        (index,) = (p for p in tmp_path.glob("maps/**/index.csv") if "earlier" not in p.parts)
        (row,) = pd.read_csv(index).to_dict("records")
        assert (row["target"], row[f"p_{target}"]) == (target, pytest.approx(0.2, abs=1e-4))


def test_flags_are_named_only_if_every_data_set_has_flags(findings, tmp_path):
    other = write_dataset(tmp_path / "other", patients=2, per_patient=1, seed=1)
    datasets = [{"source": str(path)} for path in (findings, other)]
    for cells, expected in (([1, 0], {"dr", "negative"}), ([2, 3], set("0123"))):
        pd.read_csv(other).assign(dr=cells).to_csv(other, index=False)
        study = tiny_study(findings, datasets=datasets, task={"label": "dr"})
        assert set(cohort_of(study).images.label) == expected


def test_a_misspelled_label_is_refused(findings):
    pd.read_csv(findings)[["image", "age"]].to_csv(findings, index=False)
    with pytest.raises(FovealError, match="Did you mean 'age'"):
        cohort_of(tiny_study(findings, task={"label": "agee"}))
