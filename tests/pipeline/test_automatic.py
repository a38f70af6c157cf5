"""Runs that find their own masks. The stand-in finds exactly the spot that `mask_spot` outlines."""

import json
from unittest.mock import Mock, patch

import numpy as np
import pandas as pd
import pytest
from builders import cohort_of, disc, for_paper, run, stamps, tiny_study, write_dataset
from PIL import Image
from planted_anatomy import NO_DISC, SpotFinder

from foveal import FovealError
from foveal.evidence.anatomy.settings import AnatomySettings
from foveal.evidence.inputs import Automatic
from foveal.evidence.kinds import KINDS
from foveal.evidence.occlusion.evidence import Occlusion
from foveal.evidence.probe_sample import RunsModel
from foveal.evidence.shortcuts.places import Place, _with_anatomy
from foveal.options import validated
from foveal.pipeline.automatic import _traced
from foveal.pipeline.stages.found import FoundStage, Search
from foveal.progress import Reporter
from foveal.segmentation.anatomy import Anatomy
from foveal.segmentation.names import STRUCTURES, standard_name
from foveal.store.folder import claim
from foveal.store.pictures import MASK_INDEX, PreparedImages, StoredMasks

FINDER = "foveal.segmentation.find.find_anatomy"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Four images have the user's own disc under another name, one has none, and half a side."""
    root = tmp_path_factory.mktemp("automatic")
    rows = pd.read_csv(manifest := write_dataset(root / "data", patients=14))
    rows.loc[14:, "eye"] = ""
    rows["mask_optic_disk"] = ["own.png"] * 4 + ["none"] + [""] * 23
    rows["mask_corner"] = "corner.png"
    Image.fromarray(disc(48, 24, 24, 5)).save(root / "data/own.png")
    Image.fromarray(disc(48, 6, 6, 5)).save(root / "data/corner.png")
    rows.to_csv(manifest, index=False)
    spots = [np.argwhere(np.asarray(Image.open(root / "data" / name))) for name in rows.mask_spot]
    rows[["y", "x"]] = [spot.mean(axis=0) / 48 for spot in spots]
    small = {"training": {"epochs": 1}, "heatmaps": {"methods": ["grad-cam"], "controls": []}}
    join = {"both": ["optic_disk", "corner"]}
    with patch("foveal.findings.page.save_figures"), patch(FINDER, finder := SpotFinder()):
        run(tiny_study(manifest, **small), root / "out")
        assert not finder.calls
        before = stamps(root / "out")
        settings = tiny_study(
            manifest,
            anatomy={"find": True, "join": join},
            trust={"sample": 12, "known_answer": False},
            **small,
        )
        kinds = [k for k in KINDS if isinstance(k, Occlusion) or not isinstance(k, RunsModel)]
        with (
            patch("foveal.pipeline.graph.KINDS", kinds),
            patch("foveal.findings.tabulate.KINDS", kinds),
        ):
            found = run(settings, root / "out")
    return found, rows.set_index("image"), before


def test_the_users_masks_win_and_found_ones_measure_as_the_same_masks_given(study):
    found, rows, _ = study
    measured = found.table("alignment_images").set_index("image")
    spots, discs = (measured[measured.structure == name] for name in ("spot", "optic_disk"))
    assert "disc" not in set(measured.structure)
    automatic = rows.index[5:][rows.y[5:] > 0.3]
    assert 10 < len(automatic) < 23
    assert discs.mask_source.to_dict() == {
        **dict.fromkeys(rows.index[:4], "given"),
        **dict.fromkeys(automatic, "automatic"),
    }
    columns = ["activation_ratio", "structure_ratio"]
    pd.testing.assert_frame_equal(discs.loc[automatic, columns], spots.loc[automatic, columns])
    assert discs.structure_ratio[rows.index[:4]].tolist() == pytest.approx(
        [disc(48, 24, 24, 5).mean()] * 4, abs=1e-4
    )
    joined = measured[measured.structure == "both"]
    assert set(joined.index[joined.mask_source == "automatic"]) == set(automatic)


def test_declined_eyes_are_left_out_and_counted(study):
    found, rows, _ = study
    declined = rows.index[5:][rows.y[5:] <= 0.3]
    outcomes = found.table("automatic_masks", structure="optic_disk", outcome="declined")
    assert set(outcomes.image) == set(declined) and set(outcomes.reason) == {NO_DISC}
    (counts,) = found.table("mask_sources", structure="optic_disk").itertuples()
    assert (counts.n_given, counts.n_declined) == (5, len(declined))
    assert (counts.n_automatic, counts.mask_source) == (23 - len(declined), "partly automatic")
    assert found.table("alignment", structure="optic_disk").n.item() == 27 - len(declined)
    warning = f"declined to mark the optic_disk in {len(declined)} of 28 images."
    assert len(declined) > 2.8 and found.table("notes").note.str.contains(warning).sum() == 1
    assert "retina" not in set(found.table("mask_sources").structure)


def test_a_missing_side_is_found_and_nothing_is_trained_or_drawn_again(study):
    found, rows, before = study
    spots = found.table("alignment_images", structure="spot").set_index("image").loc[rows.index]
    assert spots.eye.tolist() == ["left"] * 14 + [
        "left" if x < 0.5 else "right" for x in rows.x[14:]
    ]
    assert spots.eye_source.tolist() == ["given"] * 14 + ["automatic"] * 14
    kept = [name for name in before if name.startswith(("models", "predictions", "maps"))]
    assert len(kept) == 6 and all(stamps(found.root)[name] == before[name] for name in kept)
    assert not any("no eye side" in note for note in found.table("notes").note)


def test_every_table_text_and_case_says_which_masks_are_automatic(study):
    found, rows, _ = study
    for name, table in found.declared.items():
        if "structure" in table.columns and name not in ("automatic_masks", "mask_checks"):
            assert "mask_source" in table.columns, name
            own = found.table(name, structure="optic_disk").mask_source
            assert own.empty or own.str.contains("automatic").any(), name
            assert set(found.table(name, structure="spot").mask_source) <= {"given"}, name
    page = (found.root / "report.html").read_text()
    for text in page, for_paper(found.root, "tables.tex").read_text():
        assert "disk (partly automatic)" in text and "spot (automatic" not in text
    methods = " ".join(for_paper(found.root).read_text().split())
    assert f"optic_disk ({(rows.y[5:] > 0.3).sum()} images) were automatic" in methods
    assert "side was found automatically in 14 images" in methods
    cases = json.loads((found.root / "gallery/cases.json").read_bytes())["packed"]
    certainty = {case["image"]: case["certainty"] for case, _ in cases if case["certainty"]}
    assert certainty == pytest.approx(rows.y[5:][rows.y[5:] > 0.3].to_dict(), abs=1e-3)
    assert page.count('alt="An image with its outlines"') > 12 and rows.index[9] not in page


def test_a_vitreous_that_foveal_segment_added_is_not_hidden():
    tested = pd.DataFrame({"masks": ["choroid+retina+vitreous"]})
    automatic = Automatic(added={0: ["retina", "vitreous"]})
    layers = ["choroid", "retina", "vitreous"]
    model = Mock(tested=tested, structures=layers, automatic=automatic)
    model.options.return_value, model.task.outputs = Mock(expected=(), label="", join={}), ()
    assert list(Occlusion().structures(model)) == ["choroid", "retina"]


@pytest.mark.parametrize(
    ("label", "expected", "rounds"),
    [
        ("glaucoma", (), {"disc": True, "macula": False}),
        ("retinopathy", ("vessels",), {"disc": False, "macula": False, "vessels": True}),
        ("retinopathy", (), {"disc": False, "macula": False}),
        ("sick", (), {"disc": True, "macula": True}),
    ],
)
def test_only_found_structures_that_may_count_get_further_rounds(label, expected, rounds):
    found, tested = ["disc", "macula", "vessels"], pd.DataFrame({"masks": [""]})
    model = Mock(tested=tested, structures=found, automatic=Automatic())
    model.options.return_value = Mock(expected=expected, label="", sample=24, join={})
    model.task.outputs = "normal", label
    assert Occlusion().structures(model) == rounds
    assert bool(Occlusion().why_left_out(model)) == (True not in rounds.values())


@pytest.mark.usefixtures("without_figures")
def test_only_the_images_with_a_map_are_looked_at_and_each_only_once(tmp_path):
    manifest = write_dataset(tmp_path / "data", patients=6, per_patient=1)
    with patch(FINDER, finder := SpotFinder()):
        for sample in 2, 3:
            drawn = {"methods": ["grad-cam"], "controls": [], "sample": sample}
            small = {"heatmaps": drawn, "training": {"epochs": 1}}
            run(tiny_study(manifest, anatomy={"find": ["disc"]}, **small), tmp_path / "out")
            assert finder.calls == [("disc",)] * sample


def test_a_stop_loses_no_image_and_a_stray_kind_of_picture_is_declined(tmp_path):
    records = cohort_of(tiny_study(write_dataset(tmp_path / "data", patients=6))).records
    searches = {row: Search(one, one.image, STRUCTURES) for row, one in enumerate(records)}
    odd, finder = np.asarray(records[3].read()), SpotFinder()

    def stopping(picture, structures):
        if np.array_equal(picture, odd):
            raise KeyboardInterrupt
        return finder(picture, structures)

    scan = Anatomy(kind="b-scan", masks={"retina": odd[..., 0] > 0}, certainty={"retina": 1})
    with (
        pytest.raises(KeyboardInterrupt),
        claim(tmp_path / "out") as folder,
        patch(FINDER, stopping),
    ):
        FoundStage(folder, records, searches).make(Reporter())
    with claim(tmp_path / "out") as folder, patch(FINDER, return_value=scan) as resumed:
        (stage := FoundStage(folder, records, searches)).make(Reporter())
    assert len(finder.calls) == 11 and resumed.call_count == 1
    assert not stage.masks(3) and set(stage.outcomes[3].declined) == {"disc", "macula", "vessels"}
    assert "B-scan among photographs" in stage.outcomes[3].declined["disc"]


@pytest.mark.parametrize(
    ("structure", "certainty", "is_fixed", "excused"),
    [
        ("vitreous", np.nan, True, True),
        ("vitreous", 0.9, False, False),
        ("macula", 0.9, True, False),
        ("optic_disc", 0.9, True, True),
        ("optic_disc", 0.9, False, True),
    ],
)
def test_found_masks_excuse_no_burned_in_mark(tmp_path, structure, certainty, is_fixed, excused):
    masks, spot = StoredMasks(tmp_path), disc(32, 8, 8, 4)
    masks.coverage.append(spot[None].astype(np.float16), total=1)
    index = {"row": 0, "structure": structure, "empty": False, "certainty": certainty}
    MASK_INDEX.write([index], tmp_path)
    place, images = Place(spot, is_fixed, 1, 0), pd.DataFrame(index=[0])
    named = _with_anatomy(place, images, PreparedImages(None, masks, (32, 32), None))
    assert named.structure == (structure if excused else "")


@pytest.mark.parametrize(
    ("settings", "masks", "count"),
    [
        ({}, "disc", 24),
        ({}, "disc+blood_vessels", None),
        ({"expected": "vessel"}, "", None),
        ({"find": ["disc", "vessels"]}, "", None),
        ({"join": {"both": ["disc", "vessels"]}}, "", None),
    ],
)
def test_vessels_are_traced_in_all_images_only_if_the_user_means_them(settings, masks, count):
    plan = Mock(images=pd.DataFrame({"masks": [masks]}), sample=np.arange)
    traced = _traced([plan], validated(AnatomySettings, settings))
    assert (traced and len(traced)) == count


def test_spellings_and_the_setting():
    assert set(map(standard_name, ["OD", "optic_disk", "disc_mask", "onh"])) == {"disc"}
    assert set(map(standard_name, ["vessel", "blood_vessels", "bv"])) == {"vessels"}
    others = ["cup", "fovea", "disc_hemorrhage", "macular_edema", "retinal_fluid", "arteries"]
    assert list(map(standard_name, others)) == others
    own = AnatomySettings(join={"disc": ("rim", "cup"), "center": ("cup", "macula")})
    assert "disc" not in own.to_find and not list(own.problems(["rim", "cup"]))
    assert list(own.model_copy(update={"find": False}).problems(["rim", "cup"]))
    with pytest.raises(FovealError, match=r"cannot find 'cup'.*--learn"):
        validated(AnatomySettings, {"find": ["cup"]})
