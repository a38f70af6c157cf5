"""Guided training, and the other remedies that change what training sees."""

import architectures
import numpy as np
import pandas as pd
import pytest
import torch
from builders import TINY_MODEL, noise, run, tiny_study, write_dataset
from PIL import Image

import foveal
from foveal.config.study_file import merged
from foveal.data.preprocessing import Preprocessing
from foveal.errors import FovealError
from foveal.models.adapters import as_model
from foveal.models.families import adapt
from foveal.pipeline.graph import Graph
from foveal.pipeline.plan import gather_and_plan
from foveal.pipeline.remedies import independent_weights
from foveal.pipeline.stages.images import ImageStages
from foveal.progress import Reporter
from foveal.store.folder import claim
from foveal.tasks import Multilabel
from foveal.training.augment import augment
from foveal.training.guidance import Guide, energy_loss
from foveal.training.recipe import Augmentation

GUIDED = {"remedy_for": "tiny", "training": {"guidance": {"structures": ["spot"], "weight": 5}}}


def test_the_energy_loss_is_the_share_of_the_positive_map_outside_the_mask():
    maps, masks = torch.tensor([[[3.0, 1], [-5, 0]]]), torch.zeros(1, 4, 4)
    masks[0, :2, :3] = masks[0, 2:] = 1
    assert energy_loss(maps, masks).item() == pytest.approx(1 - (3 + 0.5) / 4, abs=1e-5)


@pytest.mark.parametrize("name", ["timm/resnet", "timm/swin", "transformers/vit"])
def test_the_loss_is_that_of_hires_cam_and_reaches_the_weights(name):
    model, images, masks = architectures.fresh(name), noise(3, 3, 64, 64), torch.zeros(3, 64, 64)
    masks[:2, :32] = 1
    family, task = adapt(model), Multilabel()
    targets = family.logits(images).argmax(dim=1)
    guide = Guide(as_model(model), task, None, images[:1])
    with guide.watching():
        logits = family.logits(images)
    losses = guide.losses(logits, torch.stack([targets, torch.ones(3).long()], dim=1), masks)
    drawn = foveal.explain(model, images, methods="hires-cam", target=targets, task="multilabel")
    maps = drawn.raw["hires-cam"][:2, 0].clip(0)
    upper = maps[:, : maps.shape[1] // 2].sum(axis=(1, 2)) / maps.sum(axis=(1, 2))
    assert losses.tolist() == pytest.approx(1 - upper, abs=1e-2)
    losses.sum().backward()
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.grad is not None)
    assert next(p for p in model.parameters() if p.ndim == 4).grad.any()


def test_a_mask_moves_with_its_picture():
    pictures = torch.zeros(20, 4, 32, 32)
    pictures[:, :, 8:14, 4:10] = 1
    torch.manual_seed(0)
    moved = augment(pictures, Augmentation(flip=0.5, shift=0.1, rotation=20, brightness=0.5))
    assert torch.equal(moved[:, 0] > 0, moved[:, 3] > 0) and not torch.equal(moved, pictures)
    assert moved[:, 3].amax(dim=(1, 2)).tolist() == pytest.approx([1] * 20)


def test_the_weights_make_a_column_independent_of_the_label():
    sites, labels = pd.Series(list("nnnnsssss")), pd.Series(list("aaabbbbba"))
    table = pd.crosstab(sites, labels, independent_weights(sites, labels), aggfunc="sum")
    assert table.to_numpy() == pytest.approx(np.outer([4, 5], [4, 5]) / 9)


@pytest.mark.usefixtures("without_figures")
def test_guidance_is_marked_compared_and_blind_to_the_test_masks(tmp_path):
    rows = pd.read_csv(manifest := write_dataset(tmp_path / "data", patients=20))
    rows.assign(split=["train"] * 20 + ["test"] * 20).to_csv(manifest, index=False)
    changes = {"splits": {"scheme": "manifest"}, "training": {"epochs": 8}}
    study = tiny_study(manifest, models=[TINY_MODEL, GUIDED], **changes)
    results = run(study, out := tmp_path / "out")
    loss = results.table("history", model="tiny-remedied").guidance_loss
    assert loss.iloc[-1] < loss.iloc[0] - 0.05
    alignment = results.table("alignment", method="grad-cam").set_index("model")
    assert alignment.trained_for.to_dict() == {"tiny": False, "tiny-remedied": True}
    assert (
        results.table("findings", model="tiny-remedied", question="anatomy").answer.item() != "yes"
    )
    compared = results.table("remedies").set_index("measure")
    aurocs = results.table("classification", metric="auroc", **{"class": "all"}).value
    for measure, values in ("activation_ratio", alignment.activation_ratio), ("auroc", aurocs):
        assert compared.loc[measure, ["before", "after"]].tolist() == pytest.approx(values.tolist())
    assert compared.trained_for["activation_ratio"] and not compared.trained_for["auroc"]
    assert "Trained for" in (out / "report.html").read_text()
    assert "Rao et al., 2023" in (out / "submission/methods.txt").read_text()
    assert foveal.load_model(out / "models/tiny-remedied/fold-1").foveal_card.guided == ("spot",)

    def outdated():
        cohort, planned = gather_and_plan(study, Reporter(), to_run=True)
        with claim(out) as folder:
            graph = Graph(study, planned, ImageStages(study, planned, folder, cohort))
            return [name for folds in graph.models for name in folds[0].model.outdated()]

    for changed, retrained in (39, []), (0, ["models/tiny-remedied/fold-1"]):
        Image.fromarray(np.eye(48, dtype=bool)).save(manifest.parent / rows.mask_spot[changed])
        assert outdated() == retrained


@pytest.mark.parametrize(
    ("remedied", "message"),
    [
        ({"remedy_for": "tiyn"}, "Did you mean 'tiny'"),
        ({"training": {"guidance": {"structures": ["disc"]}}}, "no image has a mask of 'disc'"),
        ({"training": {"head_only": True}}, "head_only = false"),
        ({"training": {"balance_within": "site"}}, "each site has training images of only one"),
        ({"training": {"balance_within": "camera"}}, "no column 'camera'"),
        ({"preprocessing": {"blank_boxes": [[0.5, 0, 0.2, 1]]}}, "left, top, right, bottom"),
    ],
)
def test_a_remedy_that_cannot_work_is_refused(tmp_path, remedied, message):
    rows = pd.read_csv(manifest := write_dataset(tmp_path / "data"))
    rows.assign(site=rows.label).to_csv(manifest, index=False)
    with pytest.raises(FovealError, match=message):
        run(tiny_study(manifest, models=[TINY_MODEL, merged(GUIDED, remedied)]), tmp_path / "out")


@pytest.mark.parametrize("resize", ["stretch", "letterbox"])
def test_a_models_crop_hides_the_margin_and_masks_follow(resize):
    mask = np.zeros((80, 80), np.float32)
    mask[40:60, 20:40] = 1
    pixels = np.dstack([255 * mask, 0 * mask, 0 * mask]).astype(np.uint8)
    pixels[:19, :, 2] = 255
    steps = Preprocessing(size=60, resize=resize, crop={"top": 0.25})
    picture, geometry = steps.apply(Image.fromarray(pixels))
    assert not picture[..., 2].any()
    assert np.abs(picture[..., 0] / 255 - geometry.place_mask(mask)).mean() < 0.01
