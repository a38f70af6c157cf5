import gc
import os
import shutil
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import settings

#: The first opens a page soonest, since it draws no window.
CHROMIUMS = "chromium-headless-shell", "chromium", "chromium-browser"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
# With torch, Keras and the peers imported, each full collection walks millions of objects.
gc.set_threshold(50_000, 20, 20)


def pytest_collection_finish():
    """Spare the imported modules all collections. statsmodels asks for one in every call."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def kept_memory():
    """Hundreds of tiny runs would each give the process's memory back, and have it cleared anew."""
    from foveal.pipeline import reusing_memory as module

    with module.reusing_memory(), patch.object(module, "_glibc", return_value=None):
        yield


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("FOVEAL_TEST_DATA"):
        pytest.skip("FOVEAL_TEST_DATA does not name a folder of real images")
    return Path(os.environ["FOVEAL_TEST_DATA"])


@pytest.fixture(scope="session", params=["synthetic", "real"])
def resnet_and_fundi(request, tmp_path_factory):
    """A ResNet-18 and three normalized fundi: seeded weights and phantoms, or real ones of both."""
    import numpy as np
    import timm
    import torch
    from builders import as_input
    from PIL import Image

    from foveal.data.phantoms.fundus import draw_fundus
    from foveal.models.initialize import reinitialized

    if request.param == "real":
        paths = sorted(
            (request.getfixturevalue("real_data") / "drishti-gs/Test/Images").glob("*.png")
        )
        model = timm.create_model("resnet18.a1_in1k", pretrained=True)
        return model.eval(), as_input(paths[:3])
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("phantoms")
    for number, glaucoma in enumerate((False, True, True)):
        phantom = draw_fundus(rng, glaucoma=glaucoma, eye="left", size=128)
        Image.fromarray(phantom.image).save(folder / f"{number}.png")
    images = as_input(sorted(folder.iterdir()), 128)
    model = reinitialized(timm.create_model("resnet18", num_classes=3), 0)
    # Batch norms that fit the images keep the logits small, and the softmax from saturating.
    torch.optim.swa_utils.update_bn([images], model)
    return model.eval(), images


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        found = next(filter(None, map(shutil.which, CHROMIUMS)), None)
        if not found and not Path(playwright.chromium.executable_path).exists():
            pytest.skip("no Chromium: install it, or run `playwright install chromium`")
        yield playwright.chromium.launch(executable_path=found)


@pytest.fixture
def without_figures():
    """Drawing figures is most of a tiny study's time. A module's own fixtures still draw them."""
    with (
        patch("foveal.findings.page.save_figures"),
        patch("foveal.rating.report.write.save_figures"),
        patch("foveal.rating.decisions.report.write.save_figures"),
    ):
        yield


@pytest.fixture
def brief_twins(monkeypatch):
    """Twins that cannot learn their marks take over 400 steps. These take 12, in both tries."""
    from foveal.evidence.known_answer import measure

    monkeypatch.setattr(measure, "_TRIES", [(marks, 3, part) for marks, _, part in measure._TRIES])


@pytest.fixture
def visit(browser):
    """Opens a rater's page. A script's error on it fails the test."""
    from playwright.sync_api import expect
    from rating_pages import DESKTOP, INSTRUMENTS

    contexts, errors = [], []
    expect.set_options(timeout=20_000)

    def visit(url, device=DESKTOP, context=None):
        contexts.append(context or browser.new_context(**device))
        page = contexts[-1].new_page()
        page.set_default_timeout(20_000)
        page.add_init_script(INSTRUMENTS)
        page.on("pageerror", lambda error: errors.append(error))
        page.received, page.warnings = [], []
        page.on("dialog", lambda dialog: (page.warnings.append(dialog.type), dialog.accept()))
        page.on("response", page.received.append if url.startswith("http") else lambda _: None)
        page.goto(url)
        return page

    yield visit
    for context in set(contexts):
        context.close()
    assert not errors
