from dataclasses import replace

import cv2
import numpy as np
import pytest

from foveal.data.phantoms.fundus import draw_fundus
from foveal.data.phantoms.oct import draw_bscan
from foveal.errors import FovealError
from foveal.segmentation import learn
from foveal.segmentation.learn import learn_structure
from foveal.segmentation.network import SHIPPED, load_networks, shipped_networks
from foveal.segmentation.train import loop
from foveal.segmentation.train.learning import BROAD, FINE, IN_DISC
from foveal.segmentation.views import dice


@pytest.fixture(scope="module")
def drawn():
    rng = np.random.default_rng(21)
    return [draw_fundus(rng, glaucoma=True, eye="left", size=160) for _ in range(7)]


def rows(phantoms, name):
    return [(each.image, each.masks[name] > 127, f"p{n}") for n, each in enumerate(phantoms)]


@pytest.fixture(scope="module")
def cup(drawn):
    shares = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(learn, "FOLDS", 2)
        patch.setattr(loop, "BATCH", 4)
        taught = iter(rows(drawn[:6], "cup"))
        learned = learn_structure("cup", taught, progress=shares.append, effort=0.1)
    assert shares == sorted(shares) and shares[-1] == 1
    return learned


def test_a_cup_is_learned_in_the_disc_and_marked_in_a_larger_picture(drawn, cup):
    assert (cup.in_disc, cup.patients, cup.folds, len(cup.dice)) == (True, 6, 2, 6)
    assert cup.mean_dice == pytest.approx(np.mean(cup.dice))
    picture, truth, disc = (
        cv2.resize(each, (1000, 1000))
        for each in (drawn[6].image, drawn[6].masks["cup"], drawn[6].masks["disc"])
    )
    marked = cup.mark(picture).masks["cup"]
    assert dice(marked, truth > 127) > dice(disc > 127, truth > 127) + 0.1


def test_learning_leaves_the_shipped_weights_alone(cup):
    stored = load_networks(SHIPPED)["outliner"].freeze().state_dict()
    used = shipped_networks()["outliner"].state_dict()
    assert all(values.equal(used[name]) for name, values in stored.items())


def test_a_structure_of_photographs_is_declined_in_a_bscan(cup):
    scan = draw_bscan(np.random.default_rng(0), label="normal", eye="left", size=128)
    found = cup.mark(scan.image)
    assert (found.kind, found.masks, set(found.declined)) == ("b-scan", {}, {"cup"})


def test_a_row_is_scored_by_the_network_that_never_saw_its_patient(drawn, monkeypatch):
    """Each stand-in for a network knows its lesson by heart, and marks nothing else."""

    def fit(network, lesson, *_, **__):
        network.known = [example.picture for example in lesson.examples]

    def chances(scope, networks, picture, window):
        view = scope.example(picture, picture[..., 0], window).picture
        known = any(np.array_equal(view, each) for net in networks for each in net.known)
        return np.full((8, 8), known, np.float32)

    monkeypatch.setattr(learn, "fit", fit)
    monkeypatch.setattr(type(IN_DISC), "chances", chances)
    twice = rows(drawn[:5], "cup") * 2
    healthy = drawn[5].image, np.zeros((160, 160), bool), "healthy"
    learned = learn_structure("cup", [*twice, healthy])
    assert learned.dice[:-1] == (0,) * 10 and np.isnan(learned.dice[-1])
    assert learned.mean_dice == 0
    assert learned.mark(drawn[0].image).masks["cup"].any()


def test_nothing_is_marked_outside_the_field_of_view(drawn, cup, monkeypatch):
    monkeypatch.setattr(type(FINE), "chances", lambda *_: np.ones((80, 80), np.float32))
    marked = replace(cup, scope=FINE).mark(drawn[0].image).masks["cup"]
    assert dice(marked, drawn[0].image.max(axis=2) > 25) > 0.97


def test_a_thin_structure_is_learned_in_patches_and_a_broad_one_whole(drawn):
    patch = np.zeros((160, 160), bool)
    patch[20:60, 60:110] = True
    thin = learn._read("vessels", drawn[0].image, drawn[0].masks["vessels"] > 127, "a")
    assert learn._choose_scope([thin]) is FINE
    assert learn._choose_scope([learn._read("scar", drawn[0].image, patch, "a")]) is BROAD


def test_too_few_patients_are_refused(drawn):
    with pytest.raises(FovealError, match="at least 5 patients, and 2 have"):
        learn_structure("cup", rows(drawn[:2], "cup") * 3)
