"""Run the manual's snippets. Commands that need a user's files are only parsed."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from builders import command, disc, noise, small_cnn, write_dataset
from PIL import Image
from snippets import PAGES, ROOT, commands, snippets

import foveal
from foveal.cli.app import app
from foveal.config.study_file import load_study
from foveal.data.phantoms.fundus import draw_fundus
from foveal.edits.edit import Picture
from foveal.heatmaps.registry import METHODS
from foveal.models import families
from foveal.pipeline.batch_cluster import read_cluster_file

EACH_PAGE = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def executed(page, **names):
    names = {"__name__": "manual", "foveal": foveal} | names
    for snippet in snippets(page, "python"):
        exec(compile(snippet, page.name, "exec", dont_inherit=True), names)
    return names


@pytest.mark.parametrize("name", ["README.md", "docs/notebook.md"])
@pytest.mark.usefixtures("without_figures")
def test_the_calls_of_audit(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("matplotlib.pyplot.show", lambda: None)
    real = foveal.audit

    def small(*arguments, settings=None, **options):
        quick = {"trust": {"sample": 0}, "bootstrap_draws": 100}
        colors = {} if "preprocess" in options else {"mean": 0, "std": 1}  # the model is untrained
        return real(*arguments, settings=(settings or {}) | quick, size=64, **colors | options)

    monkeypatch.setattr(foveal, "audit", small, raising=False)
    rows = pd.read_csv(write_dataset(Path("data"), patients=2))
    given = {"images": "data/" + rows.image, "disc_masks": "data/" + rows.mask_spot}
    names = executed(ROOT / name, model=small_cnn(2), labels=[0, 0, 1, 1], **given)
    assert list(names["audit"].tables["predictions"].label.unique()) == ["normal", "glaucoma"]


@pytest.mark.parametrize("name", ["docs/heatmaps.md", "docs/anatomy.md", "docs/trust.md"])
def test_the_python_snippets(name):
    import architectures

    model, images = architectures.fresh("timm/swin"), noise(12, 3, 64, 64)
    masks = np.array([disc(64, 20 + number, 30, 8) for number in range(12)])
    table = pd.DataFrame({"patient": range(12)}).assign(dataset="d", eye="left", label="a", fold=1)
    given = {"model": model, "images": images, "masks": masks, "table": table}
    given |= {
        "patients": table.patient,
        "labels": table.label,
        "field_of_view": disc(64, 32, 32, 30),
    }
    given |= {"maps": {"trast": masks} if "trust" in name else masks, "brightness_maps": ~masks}
    names = executed(ROOT / name, **given)
    if "areas" in names:
        assert names["areas"].deletion.between(0, 1).all()
    elif "result" in names:
        assert names["result"].structure_ratio == pytest.approx(masks.mean())
    else:
        assert names["maps"]["grad-cam"].shape == masks.shape


def test_the_call_of_segment_finds_a_phantoms_disc():
    phantom = draw_fundus(np.random.default_rng(0), glaucoma=False, eye="right", size=192)
    (found,) = executed(ROOT / "docs/automatic-masks.md", images=[phantom.image])["anatomy"]
    marked, truth = found.masks["disc"], phantom.masks["disc"] > 127
    assert 2 * (marked & truth).sum() > 0.8 * (marked.sum() + truth.sum())
    assert found.eye == "right"


def test_the_examples_add_a_method_and_a_family(monkeypatch):
    monkeypatch.setitem(METHODS, "energy", None)
    monkeypatch.setattr(families, "_FAMILIES", list(families._FAMILIES))
    names = executed(ROOT / "docs/extending.md", __name__="__main__")
    model, images, maps = names["model"], names["images"], names["maps"]
    tokens = model.norm(model.embed(images).flatten(2).mT)
    assert maps.layer["energy"] == "mix"
    mixed = model.mix(tokens).square().sum(dim=2).detach().view(2, 4, 6)
    assert maps.raw["energy"][:, 0] == pytest.approx(mixed.numpy(), rel=1e-4)


def test_the_architectures_examples_add_a_method_and_an_edit():
    names = executed(ROOT / "docs/architecture.md", __name__="__main__")
    # Under average pooling all of a channel's gradients are equal, so the largest is the mean.
    maps = foveal.explain(small_cnn(), noise(4, 3, 32, 32), methods=[names["PeakCAM"], "grad-cam"])
    assert maps.identical == [("peak-cam", "grad-cam")]
    picture = Picture(0, np.full((9, 9, 3), 200, np.uint8), np.ones((9, 9), bool))
    assert names["VIGNETTE"].apply(picture)[4, [0, 4], 0] == pytest.approx([140, 200])


def test_the_table_reference_is_current():
    reference = runpy.run_path(ROOT / "docs/make_tables.py")["reference"]()
    assert (ROOT / "docs/tables.md").read_text(encoding="utf-8") == reference, (
        "run: python docs/make_tables.py"
    )
    assert len(reference.split()) < 4000


def test_the_slurm_options_give_one_task_and_one_gpu_a_worker(tmp_path):
    from dask_jobqueue.slurm import SLURMJob

    (tmp_path / "cluster.toml").write_text(snippets(ROOT / "docs/cluster.md", "toml")[0])
    options = read_cluster_file(tmp_path / "cluster.toml").for_jobqueue()
    del options["scheduler_options"]
    script = SLURMJob("tcp://127.0.0.1:8786", **options).job_script()
    assert "--gres=gpu:1" in script and "--nthreads 1 " in script and "--cpus-per-task=8" in script


@pytest.mark.usefixtures("without_figures")
def test_the_readmes_commands_on_a_folder_and_the_saved_models_reuse(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_dataset(Path("my-images")).rename("labels.csv")
    pd.read_csv("labels.csv").drop(columns="mask_spot").to_csv("my-images/list.csv", index=False)
    for line in (line for line in commands(ROOT / "README.md") if "--model" not in line):
        if line[0] == "run":  # the same network, but small and without a download
            text = (
                Path("study/study.toml")
                .read_text()
                .replace("[model]", "[model]\nweights = 'random'")
            )
            small = {
                "size = 224": "size = 64",
                "epochs = 10": "epochs = 1",
                "sample = 24": "sample = 0",
            }
            for usual, setting in small.items():
                text = text.replace(f"# {usual}", setting)
            Path("study/study.toml").write_text(text)
        assert command(*line) == 0
    assert set(pd.read_csv("results/tables/alignment.csv").n) == {24}
    names = executed(ROOT / "docs/own-model.md", pillow_image=Image.new("RGB", (50, 40)))
    assert names["card"].classes == ("normal", "sick") and names["picture"].shape == (64, 64, 3)


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/*.md")), ids=lambda page: page.name)
def test_every_page_opens_with_a_command_or_a_call(page):
    assert {"```sh", "```python"} & set(page.read_text(encoding="utf-8").splitlines()[:6])


@EACH_PAGE
def test_every_command_parses_every_study_loads_and_every_link_leads_somewhere(page, tmp_path):
    for line in commands(page):
        parser = typer.main.get_command(app)
        while hasattr(parser, "commands"):
            parser, line = parser.commands[line[0]], line[1:]
        assert parser.make_context("foveal", line).params, shlex.join(line)
    for snippet in snippets(page, "toml") if page.name != "cluster.md" else ():
        (tmp_path / "study.toml").write_text(snippet)
        assert load_study(tmp_path / "study.toml").models
    for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / file if file else page).read_text(), re.M)
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
        ]
