"""How soon the case explorer is usable, and how fast it filters, in Chromium.

python benchmarks/explorer.py [RESULTS]

Without a results folder, it audits a tiny network on 5,000 synthetic images. Targets: usable
within 2 s, which means that the first page of cases is drawn, and a filter within 200 ms.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright
from torch import nn

import foveal
from foveal.data.phantoms.fundus import draw_fundus
from foveal.findings.explorer.write import write_explorer
from foveal.progress import Reporter

DRAWN = """() => { const all = [...document.querySelectorAll('#case-list canvas')];
    return all.length && all.every((canvas) => canvas.width !== 300) && performance.now(); }"""
FILTER = """async ([key, place]) => {
    const select = document.querySelector(`.filters [data-key=${key}]`), start = performance.now();
    select.selectedIndex = place;
    select.dispatchEvent(new Event('input', { bubbles: true }));
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    const listed = performance.now() - start;
    while ([...document.querySelectorAll('#case-list canvas')].some((c) => c.width === 300))
        await new Promise((done) => setTimeout(done, 2));
    return [listed, performance.now() - start]; }"""


def audited(out, count=5000):
    rng = np.random.default_rng(0)
    eyes = [draw_fundus(rng, glaucoma=n % 2 == 0, eye="left", size=256).image for n in range(50)]
    gains = (rng.uniform(0.5, 1, (8, 1, 8, 1, 3)) for _ in range(count))
    images = [
        (eyes[n % 50].reshape(8, 32, 8, 32, 3) * gain).reshape(256, 256, 3).astype(np.uint8)
        for n, gain in enumerate(gains)
    ]
    layers = nn.Conv2d(3, 8, 32, 32), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    settings = {"synthetic": True, "trust": {"sample": 0}, "bootstrap_draws": 100}
    settings["heatmaps"] = {"controls": ["center"]}
    model, labels = nn.Sequential(*layers, nn.Linear(8, 2)), np.arange(count) % 2
    given = {
        "mean": 0,
        "std": 1,
        "methods": ["grad-cam", "layer-cam"],
        "columns": {"sex": rng.choice(["f", "m"], count)},
    }
    return foveal.audit(model, images, labels, settings=settings, out=out, **given).folder


with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
    root = Path(sys.argv[1]).absolute() if sys.argv[1:] else audited(Path(scratch, "results"))
    write_explorer(root, Path(scratch, "cases"), Reporter())
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    for file in (root / "report.html", Path(scratch, "cases/index.html")):
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.goto(f"{file.as_uri()}#cases")
        usable = page.wait_for_function(DRAWN).json_value()
        count = page.locator("#case-count").inner_text()
        steps = [
            ("outcome", 1),
            ("sort", 3),
            ("group", 2),
            ("outcome", 0),
            ("group", 0),
            ("sort", 5),
        ]
        listed, drawn = np.max([page.evaluate(FILTER, step) for step in steps], axis=0)
        print(f"{file.name}, {file.stat().st_size / 1e6:.1f} MB. {count}")
        print(
            f"  usable after {usable:.0f} ms. The slowest filter lists its cases in {listed:.0f} "
            "ms,"
        )
        print(f"  and has drawn their pictures after {drawn:.0f} ms.")
        page.close()
