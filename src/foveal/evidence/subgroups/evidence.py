"""The model's accuracy for each level of columns such as sex, age and camera."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from foveal.evidence.base import LABELS, NETWORK, Evidence, Need
from foveal.evidence.design.patients import Patients
from foveal.evidence.inputs import ModelResults
from foveal.evidence.performance.metrics import METRIC_NAMES
from foveal.evidence.stored import StoredStudy
from foveal.evidence.subgroups.measure import LEAST_ON_A_SIDE, LEAST_PATIENTS, subgroup_tables
from foveal.report.view import View, corrected_p, counts, decimals, estimates, pivoted, words
from foveal.stats.significance import ALPHA, holm
from foveal.store.columns import flag, number, p_values, text, with_interval
from foveal.store.common_columns import DATASET, MODEL, N_IMAGES, N_PATIENTS
from foveal.store.tables import Table, Tables

_COLUMN, _METRIC = text("column", "The manifest's column"), text("metric", "Such as `auroc`")
SUBGROUPS = Table(
    "subgroups",
    "model, data set, column, group and metric",
    *(MODEL, DATASET, _COLUMN, text("group", "A value of that column, or a band of values")),
    *(N_PATIENTS, _METRIC, *with_interval(number("value", "the metric's", "The metric"))),
    *(N_IMAGES, flag("small", "Whether the group is too small to be compared")),
)
SUBGROUP_TESTS = Table(
    "subgroup_tests",
    "pair of groups that are not small, and metric",
    *(MODEL, DATASET, _COLUMN, text("group_a", "One group"), text("group_b", "The other")),
    *(_METRIC, text("over", "The classes, cuts or findings in its mean, joined by semicolons")),
    number("value_a", "the metric's", "That mean in the first group"),
    number("value_b", "the metric's", "And in the second"),
    *with_interval(number("difference", "the metric's", "The first less the second")),
    *p_values("p", "t-test with the bootstrap's standard error"),
)
_COLUMNS = Need(
    lambda model: not model.subgroups.empty,
    "No column forms groups. Add one such as sex, age, camera or site to the manifest, or name "
    "another with --subgroup. In foveal.audit, give columns.",
)


class Subgroups(Evidence):
    name, title, needs = "subgroups", "Subgroups", (NETWORK, LABELS, _COLUMNS)
    question, purpose = "accuracy", "Is it as accurate in each group, such as women and men?"
    tables = SUBGROUPS, SUBGROUP_TESTS

    def tabulate(self, results: ModelResults, tables: Tables) -> None:
        model = results.model
        for evaluation in model.evaluations:
            if (tested := evaluation.of(results.labeled)).empty:
                continue
            compared = []
            for column, levels in model.subgroups.loc[tested.index].items():
                if levels.nunique() < 2:
                    continue
                metrics, tests = subgroup_tables(
                    tested, levels, model.task, draws=model.draws, seed=model.seed
                )
                tables.add(SUBGROUPS, metrics, **evaluation.keys, column=column)
                compared += [tests.assign(column=column)] if len(tests) else []
            if compared:
                tests = pd.concat(compared)
                tables.add(SUBGROUP_TESTS, tests.assign(p_holm=holm(tests.p)), **evaluation.keys)

    def template_values(self, study: StoredStudy) -> dict[str, Any]:
        limits = {"least": LEAST_PATIENTS, "least_on_a_side": LEAST_ON_A_SIDE}
        return {"patients": Patients(study)} | limits

    def views(self, study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
        rows = study.table(SUBGROUPS, model=model, dataset=dataset)
        firsts, by_metric = pivoted(rows, ["column", "group"], "metric")
        groups = words("Group", firsts.column + ": " + firsts.group).with_style(
            "control", firsts.small
        )
        columns = [
            groups.with_small("small" if small else "" for small in firsts.small),
            counts(Patients(study).word(model, dataset).capitalize(), firsts.n_patients),
            *estimates(by_metric, METRIC_NAMES),
        ]
        yield View("Accuracy in subgroups", columns, remark="With 95% intervals.")
        yield _tests_view(study.table(SUBGROUP_TESTS, model=model, dataset=dataset))

    def study_sentences(self, study: StoredStudy) -> Iterator[str]:
        if len(study.table(SUBGROUP_TESTS)):
            yield (
                "Subgroups were compared in pairs, by t-tests with the bootstrap's standard error, "
                "corrected over all comparisons on a data set (Holm, 1979). Small groups were not "
                "compared."
            )


def _tests_view(tests: pd.DataFrame) -> View:
    rows, clear = tests.sort_values("p", kind="stable"), (tests.p_holm < ALPHA).sum()
    over = ("" if over == "all" else over.replace(";", ", ") for over in rows.over)
    return View(
        f"Differences between subgroups ({clear or 'none'} of {len(rows)} significant)",
        [
            words("Groups A and B", rows.column + ": " + rows.group_a + "; " + rows.group_b),
            words("Metric", rows.metric.map(METRIC_NAMES)).with_small(over),
            decimals("A", rows.value_a),
            decimals("B", rows.value_b),
            decimals("Difference", rows.difference, rows.low, rows.high),
            corrected_p("p", rows),
        ],
        remark="p has Holm's correction over this table, and the intervals have none.",
        note="Two groups are compared on the classes, cuts or findings for which both are large "
        "enough, so these values can differ from those of the groups alone.",
        folded=not clear,
    )
