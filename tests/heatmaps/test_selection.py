import pytest
from builders import run, tiny_study, write_dataset

from foveal.errors import FovealError
from foveal.heatmaps.selection import chosen_methods
from foveal.heatmaps.settings import HeatmapSettings


def test_methods_come_before_controls_and_take_the_shared_settings():
    methods = ["random", {"name": "score-cam", "key": "few", "channels": 4, "sample": 2}]
    settings = HeatmapSettings(methods=methods, controls=[], layer="layer3", sample=9)
    few, random = chosen_methods(settings, 7)
    assert (few.key, few.explained.size, few.is_control) == ("few", 2, False)
    assert (few.method.channels, few.method.layer) == (4, "layer3")
    assert (random.explained.size, random.is_control, random.method.seed) == (9, True, 7)


def test_without_a_network_only_the_controls_that_need_none_are_left():
    chosen = chosen_methods(HeatmapSettings(methods=["grad-cam"]), 0, with_network=False)
    assert [one.key for one in chosen] == ["center", "brightness", "edges", "random"]


def test_two_methods_cannot_share_a_key():
    settings = HeatmapSettings(methods=["score-cam", {"name": "score-cam", "channels": 4}])
    with pytest.raises(FovealError, match="both be called 'score-cam'"):
        chosen_methods(settings, 0)


def test_the_finer_layer_gets_its_name_or_its_methods_are_dropped():
    settings = HeatmapSettings(methods=["grad-cam", "layer-cam@finer"], controls=[], layer="a")
    chosen = chosen_methods(settings.with_finer("b.1"), 0)
    assert {one.key: one.method.layer for one in chosen} == {
        "grad-cam": "a",
        "layer-cam@b.1": "b.1",
    }
    assert [one.key for one in chosen_methods(settings.with_finer(None), 0)] == ["grad-cam"]


@pytest.mark.parametrize("key", ["edges", "stage.json"])
def test_a_key_that_foveal_needs_is_refused_before_any_training(key, tmp_path):
    heatmaps = {"methods": [{"name": "grad-cam", "key": key}]}
    study = tiny_study(write_dataset(tmp_path / "data"), heatmaps=heatmaps, trust={"sample": 1})
    with pytest.raises(FovealError, match="another key"):
        run(study, tmp_path / "out")
    assert not (tmp_path / "out").exists()
