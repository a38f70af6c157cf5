"""A model that was trained elsewhere is never tested on what it is known to have learned."""

import pandas as pd
import pytest
import timm
import torch
from builders import TINY, TINY_MODEL, cohort_of, tiny_study, write_dataset

from foveal.errors import FovealError, raise_all
from foveal.pipeline.check import DUPLICATES
from foveal.pipeline.final_splits import with_final_splits
from foveal.pipeline.plan import make_plans

CHECKPOINT = TINY_MODEL | {"checkpoint": "mine.pt", "classes": ["normal", "sick"]}
PREDICTIONS = {"name": "given", "given_maps": "image"}
SPLITS = ["train"] * 8 + ["val"] * 4 + ["test"] * 4
EACH_ORIGIN = pytest.mark.parametrize("model", [CHECKPOINT, PREDICTIONS], ids=["file", "given"])


@pytest.fixture
def rows_tested(tmp_path):
    manifest = write_dataset(tmp_path, patients=8)
    state = timm.create_model("resnet10t", num_classes=2, **TINY).state_dict()
    torch.save(state, tmp_path / "mine.pt")

    def rows_tested(model, split, *others, role="internal"):
        pd.read_csv(manifest).assign(split=split, predicted="sick").to_csv(manifest, index=False)
        datasets = [{"source": str(manifest), "role": role, "name": "a"}, *others]
        cohort = cohort_of(study := tiny_study(manifest, models=[model], datasets=datasets))
        no_copies = pd.DataFrame(columns=list(DUPLICATES.columns))
        final = with_final_splits(make_plans(study, cohort), cohort, no_copies)
        raise_all(final.problems)
        return list(final.plans[0].tested.index)

    return rows_tested


@EACH_ORIGIN
def test_only_the_test_rows_are_tested(rows_tested, model):
    assert rows_tested(model, SPLITS) == [12, 13, 14, 15]


@EACH_ORIGIN
def test_a_patient_on_both_sides_is_not_tested(rows_tested, model):
    assert rows_tested(model, ["train"] * 13 + ["test"] * 3) == [14, 15]


@EACH_ORIGIN
def test_without_test_rows_it_stops_unless_the_data_set_is_external(rows_tested, model):
    with pytest.raises(FovealError, match='role = "external"'):
        rows_tested(model, "train")
    assert rows_tested(model, "train", role="external") == list(range(16))


def test_a_row_without_a_split_is_not_guessed(rows_tested):
    with pytest.raises(FovealError, match=r"07-1\.png has no split"):
        rows_tested(CHECKPOINT, [*SPLITS[:-1], ""])


def test_a_second_data_set_without_splits_is_tested_whole(rows_tested, tmp_path):
    other = {"source": str(write_dataset(tmp_path / "b", patients=2, seed=1)), "name": "b"}
    assert rows_tested(CHECKPOINT, SPLITS, other) == list(range(12, 20))
