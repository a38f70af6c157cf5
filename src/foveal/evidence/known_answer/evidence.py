"""Two copies of the model learn from planted marks. A good map shows the mark that decides."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from foveal.evidence.base import Need, from_network
from foveal.evidence.design.patients import Patients
from foveal.evidence.focus.measure import FOCUS, copies_among
from foveal.evidence.focus.rule import FocusRule
from foveal.evidence.inputs import ModelResults, StudiedModel
from foveal.evidence.known_answer.tables import (
    EXAMPLE,
    FOUND,
    KNOWN_ANSWER,
    LEARNED,
    LEAST_RIGHT,
    MEASURES,
    MOST_GFLOPS,
    TRAINED,
    TWINS,
    KnownAnswerSettings,
)
from foveal.evidence.means import MIN_PATIENTS
from foveal.evidence.probe_sample import IMAGE_CONTROLS, Experiment, probed_together
from foveal.evidence.stored import StoredStudy
from foveal.models.needs import Needs
from foveal.report.figures import Figures
from foveal.report.view import View, estimates, methods, pivoted
from foveal.report.wording import listed, percent
from foveal.store.tables import Tables

if TYPE_CHECKING:
    from foveal.evidence.probe_batch import Bench

_RESNET_18_GFLOPS = 3.6
_HEADINGS = {"right": "Right", "false_alarm": "False alarms", "distance": "Distance"}
_WANTED = Need(
    lambda model: model.options(KnownAnswerSettings).known_answer is not False,
    "trust.known_answer is false. Remove that setting.",
)
_TWO_PATIENTS = Need(
    lambda model: model.images.group.nunique() > 1,
    "The twins need one patient to learn from and another to be tested on. Add patients.",
)


class KnownAnswer(Experiment):
    name, title, version = "known-answer", "Known-answer test", 4
    question, purpose = "method", "Does a map find a planted mark that decides the answer?"
    needs = (*Experiment.needs, from_network(Needs.TRAINABLE_COPY), _WANTED, _TWO_PATIENTS)
    options = (FocusRule,)
    tables, probe_tables, controls = (KNOWN_ANSWER, TWINS), (FOUND, TRAINED), IMAGE_CONTROLS

    def why_left_out(self, model: StudiedModel) -> str:
        asked = model.options(KnownAnswerSettings).known_answer is True
        if (reason := super().why_left_out(model)) or asked or model.gflops <= MOST_GFLOPS:
            return reason
        return (
            f"The model takes {model.gflops:.1f} GFLOPs for an image, and the test is on by "
            f"default only up to {MOST_GFLOPS}. To run it, add known_answer = true under [trust] "
            f"in a study file. It will cost about {model.gflops / _RESNET_18_GFLOPS:.1f} times as "
            "much as for ResNet-18, which takes 10 to 15 seconds on two cores."
        )

    def conduct(self, bench: "Bench", folder: Path, show: Callable[[float], None]) -> None:
        from foveal.evidence.known_answer.measure import conduct

        conduct(bench, folder, show)

    def passes(self, model: StudiedModel, methods: Sequence[int]) -> float:
        return 700 + 64 * (2 + sum(methods))

    def tabulate(self, results: ModelResults, tables: Tables) -> None:
        found, trained = (results.folds[0].probed[table] for table in self.probe_tables)
        rows, accuracy = found.assign(row=found.patient), trained.accuracy.min()
        means = probed_together(results, rows).means(rows, MEASURES).drop(columns="n")
        means = covering_pairs(means, found)
        counts = (means.n_patients >= MIN_PATIENTS) & (accuracy >= LEARNED)
        means = means.assign(twin_accuracy=accuracy, counts=counts)
        tables.add(KNOWN_ANSWER, means, model=results.model.name)
        tables.add(TWINS, trained, model=results.model.name)

    def figures(self, study: StoredStudy) -> Figures:
        from foveal.evidence.known_answer.figures import example_figure

        for model in study.table(TWINS).model.unique():
            stored_model, _ = study.stored_names(model)
            if (path := study.root / "gallery" / f"{stored_model}-{EXAMPLE}").exists():
                tested = study.table(KNOWN_ANSWER, model=model).method
                same_as = copies_among(tested, study.table(FOCUS, model=model))
                yield (self.name, model), example_figure(path, study.settings["colormap"], same_as)

    def views(self, study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
        firsts, by_measure = pivoted(study.table(KNOWN_ANSWER, model=model), ["method"], "measure")
        yield View(
            "Known-answer test",
            [methods(firsts), *estimates(by_measure, _HEADINGS)],
            remark=f"With 95% intervals. {summary(study, model)}",
            note=f"A method whose 'Right' is clearly under {LEAST_RIGHT} is to be avoided.",
        )

    def model_sentences(self, study: StoredStudy, model: dict[str, Any]) -> Iterator[str]:
        yield (
            "For a known-answer test (after Zhou et al., 2022, and Adebayo et al., 2022), two "
            "striped marks were planted at random places in the images. Two copies of the model, "
            "the twins, were fine-tuned, each to tell the pattern of one mark's stripes. A map "
            "was right if it was higher on that mark than on the other. Only images counted in "
            "which erasing its mark took evidence from each twin. If a method was right in under "
            f"{percent(LEAST_RIGHT, 0)}, a second pair was trained, and the intervals were widened "
            "to hold each pair's own mean."
        )
        yield summary(study, model["name"])


def covering_pairs(means: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
    """Widen each interval to hold every pair's own mean, so that one pair alone fails no method."""
    of_pairs = found.groupby(["method", (found.twin + 1) // 2])[list(MEASURES)].mean()
    of_methods = of_pairs.groupby("method")
    cells = pd.MultiIndex.from_frame(means[["method", "measure"]])
    return means.assign(
        low=np.minimum(means.low, of_methods.min().stack().reindex(cells).to_numpy()),
        high=np.maximum(means.high, of_methods.max().stack().reindex(cells).to_numpy()),
    )


def summary(study: StoredStudy, model: str) -> str:
    """Say how well the twins learned, and whether the test counts."""
    first, twins = study.table(KNOWN_ANSWER, model=model).iloc[0], study.table(TWINS, model=model)
    said = (
        f"The twins reached {listed(percent(a, 0) for a in twins.accuracy)} on held-out data. "
        f"The maps were tested on {first.n_patients} {Patients(study).units}."
    )
    if first.counts:
        return said
    if first.twin_accuracy < LEARNED:
        cause = f"all twins must reach {percent(LEARNED, 0)}. Stronger marks did not help"
    else:
        cause = (
            f"it needs {MIN_PATIENTS} held out in whom the marks decide the twins' answers. At "
            "most half are held out"
        )
    return f"{said} The known-answer test does not count, because {cause}."
