"""With a faithful map, hiding its first pixels changes the prediction more than hiding others."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from foveal.evidence.base import Need
from foveal.evidence.cost import costs
from foveal.evidence.curve_settings import Removal, wants_curves
from foveal.evidence.design.patients import Patients
from foveal.evidence.faithfulness.tables import (
    AREAS,
    FAITHFULNESS,
    FAITHFULNESS_CONTROLS,
    FAITHFULNESS_CURVES,
    FAITHFULNESS_IMAGES,
    POINTS,
    baseline_table,
    deciding,
    mean_curves,
)
from foveal.evidence.inputs import ModelResults, StudiedModel
from foveal.evidence.probe_sample import ProbeRows, Probing, probed_together
from foveal.evidence.sanity.tables import SIMILARITIES
from foveal.evidence.stored import StoredStudy
from foveal.report.figures import Figures
from foveal.report.view import View, aligned, corrected_p, decimals, estimates, methods, pivoted
from foveal.report.wording import listed
from foveal.store.tables import Tables

if TYPE_CHECKING:
    from foveal.evidence.probe_batch import ProbeBatch

_MEASURES = {"deletion": "Deletion", "insertion": "Insertion", "gap": "Gap", "road": "ROAD"}
_CONTROLS = {"random": "Against noise", "center": "Against the blob"}


_WANTED = Need(wants_curves, "No finding rests on them. To draw them, set trust.curves to true.")


class Faithfulness(Probing):
    name, title, options = "faithfulness", "Deletion curves", (Removal,)
    question, purpose = "method", "How fast does the answer change as pixels are removed?"
    needs = (*Probing.needs, _WANTED)
    tables = FAITHFULNESS, FAITHFULNESS_CONTROLS, FAITHFULNESS_IMAGES, FAITHFULNESS_CURVES
    probe_tables = AREAS, POINTS

    def probe(self, batch: "ProbeBatch") -> ProbeRows:
        from foveal.evidence.faithfulness.measure import batch_curves

        passes = costs(batch, batch.maps)
        short = batch.network.uses_bfloat16(fine=not batch.model.options(Removal).road)
        for i, (row, by_method) in enumerate(batch_curves(batch)):
            for key, curves in by_method.items():
                names: dict[str, object] = {"row": row, "method": key}
                yield AREAS, names | curves.areas | {"passes": passes[key][i], "bfloat16": short}
                for step, part in enumerate(np.linspace(0, 1, len(curves.deletion))):
                    point = {"deletion": curves.deletion[step], "insertion": curves.insertion[step]}
                    yield POINTS, names | {"share": part} | point

    def passes(self, model: StudiedModel, methods: Sequence[int]) -> float:
        removal = model.options(Removal)
        each = 2 * (removal.steps - 1) + 6 * len(removal.road)  # an imputation costs about two
        return sum(each + extra for extra in methods)

    def tabulate(self, results: ModelResults, tables: Tables) -> None:
        maps = results.probed(AREAS)
        if any(SIMILARITIES in fold.probed for fold in results.folds):
            maps = maps.merge(results.probed(SIMILARITIES))
        maps["gap"] = maps.insertion - maps.deletion
        tables.add(FAITHFULNESS_IMAGES, maps.filter(FAITHFULNESS_IMAGES.columns))
        compared, points = probed_together(results, maps), results.probed(POINTS)
        for evaluation in results.model.evaluations:
            if (rows := evaluation.of(maps)).empty:
                continue
            add = partial(tables.add, **evaluation.keys)
            areas = compared.means(rows, ("deletion", "insertion", "gap", "road"))
            passes = rows.groupby("method").passes.mean().round().astype(int)
            add(FAITHFULNESS, areas.join(passes, on="method"))
            add(FAITHFULNESS_CONTROLS, baseline_table(rows, compared))
            add(FAITHFULNESS_CURVES, mean_curves(evaluation.of(points)))

    def figures(self, study: StoredStudy) -> Figures:
        from foveal.evidence.faithfulness.figures import faithfulness_figure

        for model, dataset in study.tested(FAITHFULNESS_CURVES):
            points = study.table(FAITHFULNESS_CURVES, model=model, dataset=dataset)
            yield ("faithfulness", model, dataset), faithfulness_figure(points, study.task(model))

    def views(self, study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
        areas = study.table(FAITHFULNESS, model=model, dataset=dataset)
        measure = deciding(set(areas.measure))
        gains = study.table(FAITHFULNESS_CONTROLS, model=model, dataset=dataset, measure=measure)
        firsts, by_measure = pivoted(areas, ["method"], "measure")
        columns = [methods(firsts), *estimates(by_measure, _MEASURES)]
        for control, own in aligned(firsts, gains, ["method"], "control").items():
            columns.append(decimals(_CONTROLS[control], own.difference, own.low, own.high))
            columns.append(corrected_p("p", own))
        sample = Patients(study).counted(areas.n.max(), areas.n_patients.max(), model, dataset)
        remark = (
            f"Means over a seeded sample of {sample}, with 95% intervals. The tests are of "
            f"{'ROAD' if measure == 'road' else 'the gap'}, and the methods' p-values have Holm's "
            "correction."
        )
        yield View("Faithfulness", columns, remark=remark)

    def model_sentences(self, study: StoredStudy, model: dict[str, Any]) -> Iterator[str]:
        probed, trust = study.table(FAITHFULNESS_IMAGES, model=model["name"]), model["trust"]
        count = len(probed[["dataset", "image"]].drop_duplicates())
        shares = [f"{100 * part:g}%" for part in trust["road"]]
        road = (
            f", and with ROAD (Rong et al., 2022) at {listed(shares)} of pixels" if shares else ""
        )
        short = ", in bfloat16" if "bfloat16" in probed and probed.bfloat16.any() else ""
        rated = ", together with the rated cases" if model["ratings"] else ""
        score = "ROAD score" if shares else "insertion area less its deletion area"
        yield (
            f"On {count} images (a seeded sample in which the labels take turns{rated}), "
            "faithfulness was measured with deletion and insertion (Petsiuk et al., 2018; "
            f"{trust['steps']} steps, {trust['fill']} fill{short}){road}. Each map's {score} was "
            "compared with those of random noise and of a central blob in paired t-tests."
        )
        if trust["skip"]:
            yield f"The tests on this sample left out {listed(trust['skip'])}."
