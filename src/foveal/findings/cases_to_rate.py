"""The cases of a results folder that a reader study can draw from."""

from functools import partial
from pathlib import Path

import numpy as np

from foveal.errors import FovealError, suggest
from foveal.evidence.design.tables import PREDICTIONS
from foveal.evidence.focus.measure import FOCUS
from foveal.evidence.stored import StoredStudy
from foveal.findings.advice import PASSED
from foveal.findings.explorer.cases import OneMap, maps_by_case
from foveal.findings.originals import Originals
from foveal.findings.ranking import RANKING
from foveal.rating.cases import Case, Pool
from foveal.report.wording import listed
from foveal.stats.arrays import Array
from foveal.store import migrate
from foveal.store.folder import read_run
from foveal.store.pictures import StoredPictures


def pool_from_results(root: Path, model: str | None) -> Pool:
    results, run = StoredStudy.open(root), read_run(root)
    model, warnings = _chosen_model(results, model), []
    pictures = StoredPictures(root / run["pictures"][model])
    rows = {
        key: row for row, key in enumerate(pictures.index[["dataset", "image"]].itertuples(False))
    }
    originals = Originals(root, run, pictures)
    if moved := originals.have_moved:
        warnings.append("The original files have moved, so raters see smaller, stored pictures.")
    maps = maps_by_case(root, (name for name in run["stages"] if name.startswith(f"maps/{model}/")))
    cases, denied = list[Case](), list[Case]()
    tested, task = results.table(PREDICTIONS, model=model), results.task(model)
    tested = tested.assign(group=task.label_groups(tested.label), outcome=task.outcomes(tested))
    for one in tested.itertuples():
        if not (own := maps.get((model, one.fold, one.dataset, one.image))):
            continue
        row = rows[one.dataset, one.image]
        layers = {method: partial(_layers, drawn, pictures, row) for method, drawn in own.items()}
        target = "" if results.model(model)["given_maps"] else list(own.values())[-1].target
        original = partial(originals.stored if moved else originals.full, row)
        said = target if task.has_probabilities else target and f"{target} ({one.predicted})"
        about = one.dataset, one.image, one.patient, one.label, said or one.predicted
        known = {"label_group": one.group, "correct": one.outcome == "correct"}
        case = Case(*about, original, layers, one.fold, predicted=one.predicted, **known)
        (denied if target and not task.is_claimed(target, one.predicted) else cases).append(case)
    other = (
        "another class" if task.needs_every_group else f"a {task.target_noun} that the model denies"
    )
    focus = results.table(FOCUS, model=model).drop_duplicates("method")
    methods, controls = (list(focus.method[focus.kind == kind]) for kind in ("method", "control"))
    same = {row.method: row.same_as for row in focus.itertuples() if row.same_as}
    ranking = results.table(RANKING, model=model, same_as="")
    is_kept = ranking.advice.isin(["use", "as-good"])
    is_kept |= (ranking.advice == "dropped") & (ranking.get("margin_test") == PASSED)
    passed = set(ranking.method[is_kept])  # on any data set
    passed |= migrate.methods_that_passed(root, model)
    trusted = frozenset(method for method in passed if same.get(method) not in passed)
    return Pool(
        *(cases, methods, controls, same, model, results.settings["synthetic"], warnings, trusted),
        denied=denied,
        denied_target=other,
        target=results.model(model)["heatmaps"]["target"],
        classes=task.diagnoses,
        positive=task.positive,
        has_moved=moved,
        is_sample=len(cases) + len(denied) < len(tested) and not results.model(model)["given_maps"],
        mistakes=(tested.outcome[tested.outcome != ""] == "wrong").mean(),
    )


def _chosen_model(results: StoredStudy, name: str | None) -> str:
    known = list(dict.fromkeys(model for model, _ in results.tested(FOCUS)))
    if name is not None and name not in known:
        raise FovealError(f"{results.root} has no maps of a model '{name}'. {suggest(name, known)}")
    if name is None and len(known) > 1:
        raise FovealError(
            f"{results.root} has the maps of several models. Name the one to rate with --model: "
            f"{listed(known, 'or')}."
        )
    return name or known[0]


def _layers(drawn: OneMap, pictures: StoredPictures, row: int) -> Array:
    geometry = pictures.geometry(row)
    return np.stack([geometry.unplace(layer) for layer in drawn.layers(geometry.shape)])
