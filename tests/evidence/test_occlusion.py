"""The share of an answer that a structure carries. All numbers and pictures are synthetic."""

from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from builders import disc
from scipy.special import expit

from foveal.evidence.anatomy.settings import AnatomySettings
from foveal.evidence.occlusion.measure import hidden_scores
from foveal.evidence.occlusion.patients import candidates, first
from foveal.evidence.occlusion.share import Share
from foveal.evidence.occlusion.tables import described
from foveal.evidence.occlusion.together import together
from foveal.heatmaps.settings import Sample


def scores(rng, share, count=24, noise=0.3, shift=0, folds=1):
    """The score is the sum of a part from the structure and a part from the rest."""
    part, rest = rng.normal(size=(2, count)) * np.sqrt([[share], [1 - share]])
    rows = pd.DataFrame({"patient": range(count), "fold": np.arange(count) % folds})
    rows["own"] = part + rest + 3 * rows.fold
    rows["hidden"] = rows.own - part + shift * (1 + rows.fold) + rng.normal(0, noise, count)
    return rows.assign(sham=rows.own, target=0, has_mask=True)


def test_the_share_is_the_slope_of_a_regression():
    rows = scores(np.random.default_rng(0), 0.4, count=2000)
    found = Share.of(rows)
    assert found.value == pytest.approx(np.polyfit(rows.own, rows.own - rows.hidden, 1)[0])
    assert found.value == pytest.approx(0.4, abs=0.03) and found.verdict() == "needed"


def test_a_shift_that_a_folds_eyes_have_in_common_is_no_share():
    found = Share.of(scores(np.random.default_rng(0), 0, noise=0, shift=5, folds=3))
    assert found.value == pytest.approx(0, abs=1e-9) and found.verdict() == "not-needed"


def test_the_interval_covers_the_planted_share():
    rng = np.random.default_rng(0)
    ends = np.array([Share.of(scores(rng, 0.3, folds=3)).interval() for _ in range(300)])
    assert 0.91 < ((ends[:, 0] < 0.3) & (ends[:, 1] > 0.3)).mean() < 0.995


def test_the_patients_needed_settle_it_four_times_in_five():
    rng = np.random.default_rng(0)
    needed = Share(0.2, 0.2, np.sqrt((0.2 * 0.8 + 0.3**2) / 24), 22, 24).patients_needed
    verdicts = [Share.of(scores(rng, 0.2, int(needed))).verdict() for _ in range(100)]
    assert 70 <= verdicts.count("needed") <= 90


def test_a_model_that_any_hiding_upsets_is_not_cleared():
    rows = scores(np.random.default_rng(0), 1, noise=0)
    assert Share.of(rows.assign(sham=rows.hidden)).verdict() == "unspecific"


def test_shams_that_land_on_a_second_cue_do_not_clear_a_structure():
    rows = scores(np.random.default_rng(0), 0.25, count=400, noise=0)
    hits_the_rest = rows.index % 2 == 0
    found = Share.of(rows.assign(sham=rows.own - rows.hidden * hits_the_rest))
    assert found.value < 0 and found.verdict() == "unspecific"


def test_a_constant_model_and_few_patients_give_no_share():
    rows = scores(np.random.default_rng(0), 1)
    assert np.isnan(Share.of(rows.assign(own=1.0)).value) and np.isnan(Share.of(rows[:9]).value)


def planted(name, masked, read, count=100):
    """Odd eyes have a brighter spot. `read` gives a model's score for pictures."""
    rng, spot = np.random.default_rng(0), disc(20, 6, 6, 3)
    pictures = rng.integers(60, 100, (count, 20, 20, 3), np.uint8)
    pictures[1::2, spot] += 100
    images = pd.DataFrame({"patient": range(count), "label_group": np.arange(count) % 2})
    images = images.assign(dataset="d", sha256=images.patient.astype(str))
    options = SimpleNamespace(patients=200, explained=Sample(None), target="predicted")
    fold = SimpleNamespace(name="1", test=np.arange(count))
    model = Mock(images=images, tested=images, folds=[fold], seed=0, options=lambda _: options)
    model.sample = lambda size: np.arange(count)[:size]
    masks = SimpleNamespace(positions={row: {name: 0} for row in masked}, coverage=[spot])
    masks.index = pd.DataFrame({"row": masked, "structure": name})
    stored = SimpleNamespace(pictures=pictures, valid=[~disc(20, 19, 19, 3)] * count)

    class Network:
        running = np.errstate

        def log_odds_and_probabilities(self, pictures):
            return np.stack([read(pictures), expit(read(pictures))], axis=1)[:, None]

    prepared = SimpleNamespace(stored=stored, masks=masks)
    return SimpleNamespace(model=model, prepared=prepared, networks={"1": Network})


def share_of(folds, name, goes_on=True):
    found = hidden_scores(folds, {name: goes_on}, lambda _: None)
    return Share.of(described(found, folds.model.images))


@pytest.mark.parametrize(
    ("read", "verdict"),
    [(lambda x: x[:, 6, 6].mean(1), "needed"), (lambda x: x.mean((1, 2, 3)), "not-needed")],
)
def test_a_plain_case_ends_after_24_of_the_patients_with_masks(read, verdict):
    found = share_of(planted("disc", range(60, 100), read), "disc")
    assert (found.n_patients, found.verdict()) == (24, verdict)


def test_an_open_case_goes_on_to_further_patients():
    def weakly(pictures):
        return 0.075 * pictures[:, 6, 6].mean(1) + pictures[:, 19, 19, 0]

    folds = planted("disc", range(100), weakly)
    assert share_of(folds, "disc").n_patients > 24 == share_of(folds, "disc", False).n_patients


def test_a_lesion_is_set_against_the_eyes_that_lack_it_and_a_disc_is_not():
    def any_lesion(pictures):
        return 5.0 * (pictures[:, 6, 6].mean(1) > 140) + pictures[:, 19, 19, 0] / 100

    folds = planted("exudates", range(1, 100, 2), any_lesion)
    assert share_of(folds, "exudates").value == pytest.approx(1, abs=0.05)
    chosen = first(candidates(folds.model, folds.prepared.masks, "exudates"), 24)
    assert chosen.has_mask.value_counts().tolist() == [24, 24]
    folds = planted("optic_disk", range(1, 100, 2), any_lesion)
    assert candidates(folds.model, folds.prepared.masks, "optic_disk").has_mask.all()


def test_two_lesions_that_stand_in_for_each_other_are_needed_only_together():
    def either(pictures):
        return 5.0 * (pictures[:, 6, [6, 15]].mean(2).max(1) > 140) + pictures[:, 19, 19, 0] / 100

    folds, sick = planted("exudates", range(1, 100, 2), either), range(1, 100, 2)
    masks, second = folds.prepared.masks, disc(20, 6, 15, 2)
    folds.prepared.stored.pictures[1::2, second] += 100
    masks.coverage.append(second)
    masks.positions = {row: {"exudates": 0, "spots": 1} for row in sick}
    masks.index = pd.concat([masks.index, masks.index.assign(structure="spots")])
    shares = {
        name: share_of(folds, name).lost for name in ("exudates", "spots", "exudates + spots")
    }
    assert list(shares.values()) == pytest.approx([0, 0, 1], abs=0.1)


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({}, ["a + b + c"]),
        ({"join": {"c": ["a", "b"]}}, []),
        ({"join": {"c": ["a", "disc"]}}, ["b + c"]),
        ({"expected": ["disc", "a"]}, ["a + optic_disk"]),
        ({"expected": ["a"]}, []),
    ],
)
def test_the_expected_structures_are_hidden_together_or_else_the_lesions(settings, names):
    model = Mock(options=lambda _: AnatomySettings(**settings))
    assert together(model, ["a", "b", "c", "cup", "optic_disk"]) == names
