"""Planted models and predictions, whose robustness is known."""

import numpy as np
import pandas as pd
import pytest
from planted_scores import study, two_classes
from scipy import ndimage
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import foveal
from foveal.edits.original import original_picture
from foveal.edits.quality import CHANGES
from foveal.evidence.robustness.evidence import predictions_of
from foveal.evidence.robustness.tables import ROBUSTNESS
from foveal.evidence.robustness.verdict import certain_edits, costs, patients_to_settle
from foveal.findings.facts import Facts
from foveal.findings.questions.robustness import HoldsUp
from foveal.tasks import Classes, Multilabel, Ordinal, Regression

TASK, SIDE = Classes(("normal", "sick"), "sick"), 160


def predictions(scores, sick):
    chance = 1 / (1 + np.exp(-scores))
    label, predicted = (np.where(one, "sick", "normal") for one in (sick, scores > 0))
    columns = {"p_normal": 1 - chance, "p_sick": chance, "patient": range(len(sick))}
    return pd.DataFrame({"label": label, "predicted": predicted, **columns})


def judged(count, **changes):
    sick, rng = np.arange(count) % 2 == 1, np.random.default_rng(0)
    scores = np.where(sick, 2, -2) + rng.normal(size=count)
    changed = {name: predictions(change(scores), sick) for name, change in changes.items()}
    before = predictions(scores, sick)
    return costs(before, changed, TASK, draws=200, seed=0), before, changed


def test_the_costs_are_those_of_scikit_learn():
    rows, before, changed = judged(80, drift=lambda s: s + 3, mixed=lambda s: np.roll(s, 1), no=abs)
    for row in rows.itertuples():
        ends = [
            roc_auc_score(one.label, one.p_sick)
            if row.metric == "auroc"
            else balanced_accuracy_score(one.label, one.predicted)
            for one in (before, changed[row.edit])
        ]
        assert [row.before, row.after, row.change] == pytest.approx([*ends, ends[1] - ends[0]])
        assert row.flipped == (before.predicted != changed[row.edit].predicted).mean()
    assert set(rows.verdict) == {"fragile"}


@pytest.mark.parametrize(("count", "verdict"), [(20, "undetermined"), (30, "holds")])
def test_a_few_unchanged_answers_prove_nothing(count, verdict):
    rows, *_ = judged(count, nothing=lambda scores: scores)
    assert set(rows.verdict) == {verdict}
    assert rows.low.to_numpy() == pytest.approx(0.05 ** (1 / count) - 1)


@pytest.mark.parametrize(
    ("count", "certain"), [(22, []), (34, ["reversed"]), (48, ["nothing", "reversed"])]
)
def test_a_change_ends_early_only_if_a_wider_interval_settles_it(count, certain):
    # With no flip, the 99% interval reaches 1 - 0.01^(1 / count), which is under 0.1 from 44 on.
    changes = {"nothing": lambda s: s, "reversed": lambda s: -s, "drift": lambda s: s + 1.5}
    _, before, changed = judged(count, **changes)
    assert certain_edits(before, changed, TASK, draws=200, seed=0) == certain


@pytest.mark.parametrize(("change", "needed"), [(0, 200), (-0.1, 339)])
def test_the_patients_that_would_settle_it(change, needed):
    # An interval of 0.1 each way from 100 patients, at 80% power: (2.8 / 1.96)^2 = 2.04.
    # A fall must also pass Holm's correction: (3.61 / 1.96)^2 = 3.39.
    rows = pd.DataFrame({"change": [change], "low": [change - 0.1], "n_patients": [100]})
    assert patients_to_settle(rows) == pytest.approx(needed, rel=0.03)


@pytest.mark.parametrize(
    ("shift", "verdict", "answer"),
    [(0, "holds", "yes"), (-11, "undetermined", "not-tested"), (25, "undetermined", "not-tested")],
)
def test_nearly_one_answer_to_everything_does_not_hold(shift, verdict, answer):
    before = two_classes(80, 3, shift)
    rows = costs(before, {"blur": before}, TASK, draws=100, seed=0)
    assert set(rows.verdict) == {verdict}
    stored = study(TASK, before)
    stored.add(ROBUSTNESS, rows.assign(picture="", original=""), model="m", dataset="d")
    assert HoldsUp(Facts(stored, "m", "d")).finding().answer == answer


def test_under_ten_patients_nothing_is_fragile():
    assert set(judged(8, reversed=lambda scores: -scores)[0].verdict) == {"undetermined"}


def eye(rng, sick, side=SIDE):
    """A sick eye has a large bright spot, and a fine checkered texture in blue."""
    y, x = np.indices((side, side))
    radius = np.hypot(x - side / 2, y - side / 2) / side
    pixels = rng.uniform(0.95, 1.05) * np.array([150, 80, 60]) + rng.normal(0, 1, (side, side, 3))
    pixels[..., 0] += 200 * ndimage.gaussian_filter(rng.normal(size=(side, side)), 3)  # no copies
    pixels[..., 1] += 70 * sick * (radius < 0.15)
    pixels[..., 2] += 8 * sick * (-1) ** (x + y)
    return (pixels * (radius < 0.48)[..., None]).astype(np.uint8)


@pytest.mark.parametrize("change", CHANGES, ids=lambda one: f"{one.kind}-{one.name}")
def test_a_change_looks_the_same_at_every_resolution(change):
    def changed(factor):
        y, x = (np.indices((200 * factor, 200 * factor)) + 0.5) / factor
        pattern = 1 + 0.2 * np.sin(x / 1.5) * np.sin(y / 2)
        light = np.hypot(x - 100, y - 100) < 95
        if change.kind == "b-scan":
            light = np.select([y < 70, y < 112, y < 120], [0.1, 0.6, 1.2], 0.2)
        colors = (150, 150, 150) if change.kind == "b-scan" else (150, 80, 40)
        pixels = ((light * pattern)[..., None] * colors).astype(np.uint8)
        new = change.apply(original_picture(0, pixels, {}, usual_kind=change.kind))
        assert new.shape == pixels.shape
        if change.name not in ("jpeg", "mirror"):
            assert not new[0, 0].any() or change.kind == "b-scan"
        difference = (new - pixels.astype(float)).reshape(200, factor, 200, factor, 3)
        return abs(difference.mean(axis=(1, 3))).mean()

    assert changed(4) == pytest.approx(changed(2), rel=0.4)
    assert changed(2) > 0


def reads_texture(pictures):
    blue = pictures[:, 50:110, 50:110, 2]
    return abs(np.diff(blue, axis=2)).mean(axis=(1, 2)) - 14


def reads_spot(pictures):
    green = ndimage.uniform_filter(pictures[..., 1], (1, 9, 9))
    return 10 * (green[:, 80, 70:90].mean(axis=1) / (1 + green[:, 70:90, 30].mean(axis=1)) - 1.3)


def audited(read, out, *, count=32, labels=None, **options):
    rng, sick = np.random.default_rng(0), np.arange(count) % 2
    settings = {"anatomy": {"find": False}, "heatmaps": {"sample": 1}, "bootstrap_draws": 100}
    audit = foveal.audit(
        *(read, [eye(rng, one) for one in sick], labels(sick) if labels else None),
        **{
            "size": SIDE,
            "mean": 0,
            "std": 1 / 255,
            "methods": [foveal.Occlusion(cells=3, window=1)],
            "out": out,
        },
        settings=settings
        | {"report": False, "trust": {"sample": 1, "swaps": 0, "robustness": count}},
        **options,
    )
    return audit.tables["robustness"], audit.tables["findings"].set_index("question").loc[
        "robustness"
    ]


@pytest.mark.parametrize(("read", "verdict"), [(reads_texture, "fragile"), (reads_spot, "holds")])
def test_fine_texture_is_lost_in_blur_and_a_large_spot_is_not(read, verdict, tmp_path):
    options = {"labels": list, "classes": ["normal", "sick"]}
    rows, finding = audited(lambda x: read(x)[:, None], tmp_path, **options)
    assert set(rows.verdict[rows.edit == "blur"]) == {verdict}
    assert set(rows.verdict[rows.edit == "mirror"]) == {"holds"}
    assert (rows.before == 1).all()
    assert finding.answer == ("no" if verdict == "fragile" else "yes")
    assert ("slightly blurred" in finding.headline) == (verdict == "fragile")


def test_without_labels_only_the_flips_are_counted(tmp_path):
    options = {"count": 4, "classes": ["normal", "sick"]}
    rows, finding = audited(lambda x: reads_texture(x)[:, None], tmp_path, **options)
    assert set(rows.verdict) == {"undetermined"}
    assert rows.set_index("edit").flipped[["blur", "mirror"]].tolist() == [0.5, 0]
    assert finding.headline.startswith("Up to 50% of the answers change")


@pytest.mark.parametrize(
    ("task", "labels", "outputs", "metrics"),
    [
        (
            Ordinal(grades=("0", "1", "2")),
            ("0", "2"),
            (0.1, 0.9),
            "kappa_quadratic balanced_accuracy",
        ),
        (
            Multilabel(("a", "b"), findings=("a", "b")),
            ("none", "a; b"),
            (0.1, 0.9),
            "auroc balanced_accuracy",
        ),
        (Regression(("age",)), ("-1", "1"), (-1.0, 1.0), "correlation mae_gain"),
    ],
)
def test_every_kind_of_label_gets_both_verdicts(task, labels, outputs, metrics):
    sick = np.arange(40) % 2
    tested = pd.DataFrame({"dataset": "d", "patient": range(40), "label": np.take(labels, sick)})
    scores = pd.DataFrame(
        (row, edit, "", target, outputs[0 if edit == "blur" else sick[row]])
        for row in tested.index
        for edit in ("", "blur", "mirror")
        for target in task.target_names
    ).set_axis(["row", "edit", "picture", "target", "probability"], axis=1)
    changed = dict(list(predictions_of(scores, tested, task).groupby("edit")))
    rows = costs(changed.pop(""), changed, task, draws=100, seed=0)
    assert rows.metric.tolist() == 2 * metrics.split()
    assert rows.verdict.tolist() == ["fragile", "fragile", "holds", "holds"]
    assert rows.flipped.tolist() == [0.5, 0.5, 0, 0]
