"""An audit tests no image that lies in a folder, or has a split, which says that it was learned."""

import shutil

import pytest
from builders import small_cnn, write_dataset

import foveal

pytestmark = pytest.mark.usefixtures("without_figures")


def test_only_the_test_folder_is_tested_unless_a_column_says_otherwise(tmp_path):
    files = {}
    for seed, part in enumerate(("train", "val", "test")):
        write_dataset(tmp_path / part, patients=4, per_patient=1, seed=seed)
        files[part] = sorted((tmp_path / part).glob("0*.png"))

    def tested(images, **options):
        settings = {"trust": {"sample": 0}, "bootstrap_draws": 100, "heatmaps": {"controls": []}}
        settings["splits"] = {"links": []}
        options |= {"classes": ["a", "b"], "size": 32, "mean": 0, "std": 1, "methods": "grad-cam"}
        labels, out = [0, 1] * (len(images) // 2), tmp_path / str(len(images))
        audit = foveal.audit(
            small_cnn(2), images, labels, settings=settings, out=out, progress=False, **options
        )
        return [tmp_path / name for name in audit.tables["predictions"].image]

    learned = files["train"] + files["val"]
    assert tested(learned + files["test"]) == files["test"]
    with pytest.raises(foveal.FovealError, match=r'columns=\{"split": \["test"\]'):
        tested(learned)
    assert tested(learned, columns={"split": ["test"] * 8}) == learned
    plain = [shutil.copy(file, tmp_path / f"eye{n}.png") for n, file in enumerate(learned[2:])]
    assert tested(plain, columns={"Set": ["train"] * 2 + ["holdout"] * 4}) == plain[2:]
