"""Shortcut tests on synthetic eyes, with hand-made models whose weights say what they use."""

import tomllib
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch
from builders import TINY_MODEL, disc, run, tiny_study
from PIL import Image
from planted_cues import MARKS, SWAPPED, carriers, simulated_row, with_cue
from scipy import stats
from scipy.ndimage import binary_dilation
from sklearn.metrics import roc_auc_score
from torch import nn

import foveal
from foveal.data.preprocessing import Preprocessing
from foveal.evidence.kinds import KINDS
from foveal.evidence.probe_sample import RunsModel
from foveal.evidence.shortcuts.donors import with_donors
from foveal.evidence.shortcuts.verdict import is_settled, patients_needed, verdict
from foveal.stats.shared_members import shared_members_interval
from foveal.tasks import Multilabel, Ordinal, Regression

SIDE, COUNT = 64, 40
SICK = np.arange(COUNT) % 2 == 1
FIELD = disc(SIDE, 31.5, 31.5, 30)


@pytest.fixture(autouse=True)
def only_this_probe(without_figures, monkeypatch):
    for kind in KINDS:
        if isinstance(kind, RunsModel) and kind.name != "shortcuts":
            monkeypatch.setattr(kind, "why_left_out", lambda _: "Not in this test.")


def eyes(jitter=3):
    """The disease is a greener disc, which lies at nearly one place. Returns the discs too."""
    rng, images, discs = np.random.default_rng(0), [], []
    for sick in SICK:
        discs.append(disc(SIDE, *(rng.integers(-jitter, jitter + 1, 2) + np.array([28, 42])), 6))
        pixels = rng.normal([140, 70, 60], 6, (SIDE, SIDE, 3)) + rng.normal(0, 4, 3)
        pixels[discs[-1], 1] += 60 + 80 * sick
        images.append((pixels * FIELD[..., None]).clip(0, 255).astype(np.uint8))
    return images, discs


def region(cue):
    left, top, right, bottom = np.rint(np.multiply(MARKS[cue], SIDE)).astype(int)
    return np.s_[top:bottom, left:right]


class Reader(nn.Module):
    """One logit: the greenest part of the disc's region, and `weight` times one cue."""

    def __init__(self, cue=None, weight=0.0):
        super().__init__()
        self.cue, self.weight, self.layer = cue, weight, nn.Conv2d(3, 3, 1, bias=False)
        self.layer.weight.data = torch.eye(3)[..., None, None]

    def forward(self, images):
        seen = self.layer(images)
        logit = 10 * (seen[:, 1, 18:38, 32:52].flatten(1).topk(60).values.mean(dim=1) - 0.68)
        if self.cue == "cast":
            logit = logit + self.weight * (seen[:, 2, 20:44, 10:30].mean(dim=(1, 2)) - 0.33)
        elif self.cue:
            logit = logit + self.weight * seen[:, 2][:, *region(self.cue)].mean(dim=(1, 2))
        return logit[:, None]


def audited(tmp_path, model, images, labels=SICK, **options):
    settings = {"bootstrap_draws": 100, "heatmaps": {"controls": []}}
    settings |= {"report": False} | options.pop("settings", {})
    options = {"classes": ["normal", "sick"], "settings": settings} | options
    return foveal.audit(
        model, images, labels, size=SIDE, mean=0, std=1, methods=["hires-cam"], layer="layer",
        patients=range(COUNT), out=tmp_path / "out", progress=False, **options,
    )  # fmt: skip


def planted(cue, shares=(0.9, 0.1)):
    has = carriers(SICK, shares, np.random.default_rng(1))
    return [
        with_cue(one, cue) if own else one for one, own in zip(eyes()[0], has, strict=True)
    ], has


def finding(audit):
    return audit.tables["findings"].set_index("question").loc["shortcut"]


@pytest.mark.parametrize(
    ("cue", "weight", "named", "line"),
    [
        ("corner", 4, "background", "preprocessing.blank_background = true"),
        ("cast", 15, "color", "preprocessing.normalize_color = true"),
        ("inside", 5, "place", "preprocessing.blank_boxes = [["),
    ],
)
def test_a_used_cue_is_named_with_its_remedy(tmp_path, cue, weight, named, line):
    images, has = planted(cue)
    audit = audited(tmp_path, Reader(cue, weight), images, settings={"report": cue == "corner"})
    rows = audit.tables["shortcuts"].set_index("cue")
    used = rows[rows.verdict == "used"]
    assert set(used.index) - {"place"} == {named} - {"place"} and named in used.index
    assert line in used.remedy[named] and finding(audit).answer == "yes"
    assert used.predicts_label[named] == pytest.approx(roc_auc_score(SICK, has), abs=0.08)
    steps = Preprocessing(
        size=SIDE, **tomllib.loads(used.remedy[named])["models"][0]["preprocessing"]
    )
    plain = eyes()[0][0]
    with_and_without = [steps.picture(Image.fromarray(x)) for x in (plain, with_cue(plain, cue))]
    assert np.abs(np.subtract(*with_and_without, dtype=float)).mean() <= (2 if cue == "cast" else 0)
    if cue == "corner":  # a swap moves the logit by the weight times the mark's brightness
        assert line in audit.report.read_text()
        swaps = audit.tables["shortcut_swaps"].query("cue == 'background'")
        same, other = (has[swaps[f"{role}_patient"].astype(int)] for role in ("same", "other"))
        step = weight * with_cue(plain, cue)[region(cue)][..., 2].mean() / 255
        expected = np.where(swaps.side == "sick", step, -step) * np.subtract(same, other, dtype=int)
        assert (swaps.with_same - swaps.with_other).to_numpy() == pytest.approx(expected, abs=1e-4)
        assert used.reliance[named] == pytest.approx(0.8 * step, abs=0.15)


def test_a_cue_that_the_model_cannot_see_is_not_used_and_the_disc_is_anatomy(tmp_path):
    images, has = planted("corner")
    columns = {"site": np.where(has, "north", "south")}
    audit = audited(tmp_path, Reader(), images, masks={"disc": eyes()[1]}, columns=columns)
    rows = audit.tables["shortcuts"].set_index("cue")
    assert rows.verdict["background"] == "not-used" and "used" not in set(rows.verdict)
    assert rows.structure.tolist().count("disc") == 1 and not rows.suspect["site"]
    assert rows.sway["color"] == 0 and finding(audit).answer == "no"
    assert "the background" in finding(audit).certainty.partition("the label goes with")[2]


def test_a_mark_under_a_mask_is_not_taken_for_anatomy(tmp_path):
    macula = np.zeros((SIDE, SIDE), bool)
    macula[region("inside")] = True
    masks = {"macula": [binary_dilation(macula, iterations=6)] * COUNT}
    audit = audited(tmp_path, Reader("inside", 5), planted("inside")[0], masks=masks)
    row = audit.tables["shortcuts"].query("fixed").iloc[0]
    assert (row.structure, row.verdict, row.suspect) == ("macula", "undetermined", True)
    assert finding(audit).answer == "unclear" and "a fixed pattern" in finding(audit).headline


def test_the_offered_remedy_for_a_mark_shows_its_cure(tmp_path):
    rows = pd.DataFrame({"label": np.where(SICK, "sick", "normal"), "patient": range(COUNT)})
    rows["image"] = rows.patient.astype(str) + ".png"
    for name, pixels in zip(rows.image, planted("inside", (1, 0))[0], strict=True):
        Image.fromarray(pixels).save(tmp_path / name)
    rows.to_csv(manifest := tmp_path / "manifest.csv", index=False)
    how = {"trust": {"sample": 4}, "preprocessing": {"size": SIDE}, "report": False}
    how["training"] = {"epochs": 15, "learning_rate": 0.02, "augmentation": {"flip": 0, "shift": 0}}
    found = run(tiny_study(manifest, **how), tmp_path / "out").table("shortcuts", cue="place")
    models = [TINY_MODEL, *tomllib.loads(found.remedy.item())["models"]]
    results = run(tiny_study(manifest, models=models, **how), tmp_path / "out")
    row = results.table("remedies", measure="reliance", about="place").iloc[0]
    assert (row.before, row.after) == pytest.approx((found.reliance.item(), 0)) and row.high < 0
    plain, remedied = results.table("findings", question="shortcut").itertuples()
    assert "Compare it with tiny-remedied" in plain.next_step
    assert remedied.rule == "at-chance" or "no longer uses a fixed pattern" in remedied.headline


def test_a_cue_in_both_classes_is_a_shortcut_if_it_moves_the_score_much(tmp_path):
    images, has = planted("corner", (0.5, 0.5))
    audit = audited(tmp_path, Reader("corner", 6), images)
    row = audit.tables["shortcuts"].set_index("cue").loc["background"]
    assert row.verdict == "sways" and "blank_background" in row.remedy
    swaps = audit.tables["shortcut_swaps"].query("cue == 'background'")
    differ = np.not_equal(*(has[swaps[f"{r}_patient"].astype(int)] for r in ("same", "other")))
    step = 6 * with_cue(images[0], "corner")[region("corner")][..., 2].mean() / 255
    assert row.sway == pytest.approx(step * differ.mean() / swaps.gap.abs().mean(), rel=1e-3)
    assert finding(audit).answer == "yes"


def test_the_step_that_an_unclear_answer_names_settles_it(tmp_path):
    settings = {"trust": {"swaps": 8}}
    found = finding(
        audited(
            tmp_path, Reader(), eyes()[0], masks=(masks := {"disc": eyes()[1]}), settings=settings
        )
    )
    assert (found.answer, found.next_step) == ("unclear", "Set `trust.swaps` to 30, and run again.")
    settings["trust"]["swaps"] = 30
    assert (
        finding(audited(tmp_path, Reader(), eyes()[0], masks=masks, settings=settings)).answer
        == "no"
    )


@pytest.mark.parametrize(
    ("cue", "weight", "rule"), [("cast", 15, "wrong-masks"), ("corner", 4, "used")]
)
def test_no_answer_rests_on_wrong_masks(tmp_path, cue, weight, rule):
    masks = {"disc": [np.roll(one, -22, axis=1) for one in eyes()[1]]}
    found = finding(audited(tmp_path, Reader(cue, weight), planted(cue)[0], masks=masks))
    assert found.rule == rule


def test_a_mask_of_the_whole_field_hides_no_cue_and_a_cataracts_color_is_no_shortcut(tmp_path):
    options = {"masks": {"fov": [FIELD] * COUNT}, "classes": ["normal", "cataract"]}
    audit = audited(tmp_path, Reader("cast", 15), planted("cast")[0], **options)
    row = audit.tables["shortcuts"].set_index("cue").loc["color"]
    assert row.low > 0.5 and row.suspect and finding(audit).answer == "unclear"
    assert "cataract" in finding(audit).next_step


def test_a_column_is_at_most_suspect(tmp_path):
    images, has = planted("corner", (0.8, 0.2))
    model, columns = Reader("corner", 12), {"site": np.where(has, "north", "south")}
    audit = audited(tmp_path, model, images, columns=columns)
    row = audit.tables["shortcuts"].set_index("cue").loc["site"]
    scores = audit.tables["predictions"].sort_values("patient", key=lambda p: p.astype(int)).p_sick
    within = np.mean([roc_auc_score(SICK[own], scores[own]) for own in (has, ~has)])
    assert (row.auroc_pooled, row.auroc_within) == pytest.approx(
        (roc_auc_score(SICK, scores), within)
    )
    step = 12 * with_cue(images[0], "corner")[region("corner")][..., 2].mean() / 255
    assert row.reliance == pytest.approx(0.6 * step, rel=0.05)
    assert (row.verdict, row.suspect) == ("undetermined", True)
    assert 'training.balance_within = "site"' in row.remedy


def test_size_is_swapped_before_the_preprocessing_also_for_grades(tmp_path):
    """The sick have wider images, and the model reads the letterbox's black band."""

    class BandReader(Reader):
        def forward(self, images):
            return 3 - 20 * self.layer(images)[:, :1, 2:8, 24:40].mean(dim=(2, 3))

    wide = carriers(SICK, (0.9, 0.1), np.random.default_rng(0))
    images = [np.repeat(one, 1 + own, axis=1) for one, own in zip(eyes()[0], wide, strict=True)]
    settings = {"bootstrap_draws": 100, "preprocessing": {"resize": "letterbox"}}
    options = {"task": "ordinal", "classes": ["0", "1", "2"], "settings": settings}
    grades = SICK * (1 + np.arange(COUNT) // 20)
    audit = audited(tmp_path, BandReader(), images, grades, **options)
    row = audit.tables["shortcuts"].set_index("cue").loc["size"]
    assert row.verdict == "used" and 'preprocessing.resize = "stretch"' in row.remedy


def test_every_patient_donates_about_equally_often():
    pool = pd.DataFrame({"group": np.arange(60) // 2, "side": ["a"] * 44 + ["b"] * 16})
    pairs = np.array(list(with_donors(pool.index.to_numpy(), pool, np.random.default_rng(0))))
    groups, sides = (pool[column].to_numpy()[pairs] for column in ("group", "side"))
    assert len(pairs) == 60 and (groups[:, 1:] != groups[:, :1]).all()
    assert (sides[:, 0] == sides[:, 1]).all() and (sides[:, 0] != sides[:, 2]).all()
    for role in 1, 2:
        given = pd.Series(Counter(groups[:, role])).reindex(range(30), fill_value=0)
        assert np.ptp(given[:22]) <= 2 and np.ptp(given[22:]) <= 1


def test_without_shared_donors_the_interval_is_students():
    values = np.random.default_rng(0).normal(size=12)
    _, *ends = shared_members_interval(values, np.arange(36).reshape(12, 3), 11)
    assert ends == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_the_interval_holds_the_true_reliance_although_donors_are_shared():
    design = {"patients": 45, "sick": 0.25, "shares": (0.9, 0.1), "effect": 0.25, "draws": 20}
    rows = pd.DataFrame(simulated_row(np.random.default_rng(n), **design) for n in range(60))
    assert ((rows.low < 0.2) & (rows.high > 0.2)).mean() >= 0.9


def figures(predicts, reliance, sway, **more):
    row = SWAPPED | {"gap": 1.0, "n_patients": 30, "n_large": 0}
    for name, prefix, (low, high) in (
        ("predicts_label", "predicts_", predicts),
        ("reliance", "", reliance),
        ("sway", "sway_", sway),
    ):
        row |= {name: (low + high) / 2, f"{prefix}low": low, f"{prefix}high": high}
    return row | more


TELLS, IDLE, OPEN, UNKNOWN = (0.51, 0.9), (0.4, 0.64), (0.4, 0.7), (np.nan, np.nan)
NONE, CALM, MUCH = (-0.19, 0.19), (0, 0.19), (0.41, 0.6)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (figures(TELLS, (0.21, 1), CALM), "used"),
        (figures(TELLS, (0.21, 1), CALM, gap=20), "not-used"),
        (figures(TELLS, (0.21, 1), MUCH, cue="rest"), "undetermined"),
        (figures(IDLE, (0.19, 1), CALM), "no-cue"),
        (figures(IDLE, (0.21, 1), CALM), "undetermined"),
        (figures(IDLE, (0.41, 1), CALM), "used"),
        (figures(IDLE, NONE, (0.21, 0.3), foreign=True), "sways"),
        (figures(IDLE, NONE, (0.21, 0.3)), "no-cue"),
        (figures(IDLE, NONE, MUCH), "undetermined"),
        (figures(OPEN, (0.01, 0.1), MUCH), "sways"),
        (figures(TELLS, (-1, 2), MUCH), "sways"),
        (figures(IDLE, NONE, CALM, foreign=True, n_large=3), "sways"),
        (
            figures(IDLE, NONE, CALM, foreign=True, n_large=3, box="0 0 1 1", fixed=True),
            "undetermined",
        ),
        (figures(IDLE, NONE, CALM, foreign=True, n_large=1), "undetermined"),
        (figures(TELLS, (1, 2), MUCH, sign=True), "undetermined"),
        (figures(OPEN, NONE, CALM), "not-used"),
        (figures(TELLS, (0.19, 1), CALM), "undetermined"),
        (figures(UNKNOWN, UNKNOWN, UNKNOWN), "undetermined"),
    ],
)
def test_the_first_rule_that_fits_gives_the_verdict(row, expected):
    assert verdict(row)["verdict"] == expected


def test_swaps_stop_only_on_a_wide_margin_and_an_open_verdict_counts_its_patients():
    assert is_settled(clear := figures(OPEN, (-0.1, 0.1), CALM))
    assert not is_settled(figures(OPEN, (0, 0), (0, 0), foreign=True))  # a mark may be rare
    assert not is_settled(clear | {"n_patients": 23})
    assert not is_settled(figures(OPEN, NONE, CALM))
    # Half of the interval must shrink from 0.4 to 0.2 / 1.43, which takes 245 patients.
    assert patients_needed(figures(TELLS, (-0.4, 0.4), CALM)) == 300
    assert np.isnan(patients_needed(figures(TELLS, (0, 0.4), CALM)))


def test_other_labels_are_divided_into_sides():
    grades = Ordinal(grades=tuple("0123")).as_classes(pd.Series(list("001233")))
    assert [side.log_odds(np.array([[3.0, 1, -2]])).item() for side in grades] == [-1] * 3 + [1] * 3
    ages = Regression(center=50, spread=10).as_classes(pd.Series(["40", "50", "60", "90"]))
    assert [side.log_odds(np.array([[2.0]])).item() for side in ages] == [-1.5, -1.5, 1.5, 1.5]
    task = Multilabel(outputs=("a", "b"), findings=("a", "b"))
    sides = task.as_classes(pd.Series(["a; b", "a", "none"]))
    assert [side.name for side in sides] == ["b", "a", "no finding"]
    assert sides[2].log_odds(np.zeros((1, 2))) == pytest.approx(np.log(1 / 3))
