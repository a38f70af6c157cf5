"""`foveal.analyze_decisions`: every table of a decision study."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass

import pandas as pd

from foveal.options import validated
from foveal.rating.decisions import comparisons, descriptive, tables
from foveal.rating.decisions.gaps import exclusions, without_dropouts
from foveal.rating.decisions.long_table import checked_answers
from foveal.rating.decisions.measures import all_readings
from foveal.rating.decisions.questions.any_difference import AnyDifference
from foveal.rating.decisions.questions.comparison import Analyzed
from foveal.rating.decisions.questions.gain import Gain
from foveal.rating.decisions.questions.wrong_advice import WrongAdvice
from foveal.rating.decisions.remarks import remarks
from foveal.rating.decisions.scores import with_checked_scores
from foveal.rating.decisions.settings import DecisionSettings
from foveal.rating.decisions.study import DecisionStudy
from foveal.rating.records import ADVICE, MAP, UNAIDED
from foveal.rating.report.numbered import set_readers_apart
from foveal.report.finding import Finding
from foveal.store.tables import Rows, Table, Tables


@dataclass(frozen=True)
class DecisionAnalysis:
    """`tables` holds the same tables that `foveal analyze` writes, and empty ones for the rest."""

    tables: dict[str, pd.DataFrame]


def analyze_decisions(
    frame: pd.DataFrame,
    *,
    positive: str | int | None = None,
    baseline: str | int | None = None,
    advice_arm: str | int | None = None,
    map_arm: str | int | None = None,
    measure: str | None = None,
    classes: Iterable[str | int] = (),
) -> DecisionAnalysis:
    """Compare the arms of a study in which readers diagnose cases, with and without advice.

    `tables["comparisons"]` has the tests, `tables["conclusions"]` the answers in words, and
    `tables["remarks"]` what was assumed. Where a number is undefined, its row's `note` says why.

    Args:
        frame: The columns rater, case, arm and truth, with decision, score or both. Optionally
            patient, advice, confidence, seconds, cannot_assess, positive and synthetic.
        positive: The class that is the disease. A higher score points to it. Of two classes of
            which one is named like "normal" or 0, it is the other. `tables["remarks"]` says so.
        baseline, advice_arm, map_arm: The arms without advice, with advice, and with advice and
            map, unless they are named "unaided", "advice" and "advice-and-map".
        measure: What the conclusions rest on: "accuracy", "auroc", "sensitivity" or
            "specificity". By default the accuracy, or without decisions the AUROC.
        classes: Classes that a reader could choose, although no case has them.
    """
    names = {"positive": positive, "baseline": baseline}
    names |= {"advice_arm": advice_arm, "map_arm": map_arm}
    given = {option: str(name) for option, name in names.items() if name is not None}
    others = [classes] if isinstance(classes, str) else [str(name) for name in classes]
    settings = validated(DecisionSettings, {**given, "measure": measure, "classes": others})
    found = analyze(DecisionStudy.of(checked_answers(frame, settings.classes), settings))
    return DecisionAnalysis({table.name: found.table(table) for table in tables.TABLES})


def analyze(whole: DecisionStudy) -> Tables:
    study, dropouts = without_dropouts(whole)
    study, of_scores = with_checked_scores(study)
    found, readings = Tables(), all_readings(study)

    def add(table: Table, *parts: Rows) -> None:
        rows = [row for part in parts for row in pd.DataFrame(part).to_dict("records")]
        found.add(table, pd.DataFrame(rows, columns=list(table.columns)))

    for table, rows_of in (
        (tables.COMPARISONS, comparisons.comparisons),
        (tables.PERFORMANCE, comparisons.performance),
        (tables.RATER_PERFORMANCE, comparisons.rater_performance),
    ):
        add(table, *(rows_of(study, *one) for one in readings.items()))
    if len(study.arms) > 2:
        add(tables.OVERALL_TESTS, [comparisons.overall_test(study, *r) for r in readings.items()])
    left_out = " ".join(exclusions(whole, study, readings[study.measure]))
    add(tables.DECISION_STUDY, [descriptive.overview(study) | {"left_out": left_out}])
    add(tables.ARMS, descriptive.arms(study))
    add(tables.SWITCHES, descriptive.switches(study))
    add(tables.CONFIDENCE, descriptive.confidence(study))
    add(tables.REMARKS, remarks(study, found.table(tables.ARMS), dropouts, of_scores))
    add(tables.CONCLUSIONS, map(asdict, conclusions(Analyzed(study, readings, found))))
    set_readers_apart(found)
    return found


def conclusions(analyzed: Analyzed) -> Iterator[Finding]:
    roles, arms = analyzed.study.roles, analyzed.study.arms
    if len(arms) > 1 and len(roles) < len(arms):
        yield AnyDifference(analyzed).finding()
    aided = MAP if MAP in roles and ADVICE not in roles else ADVICE
    yield Gain(analyzed, "advice", more=aided, less=UNAIDED).finding()
    yield Gain(analyzed, "map", more=MAP, less=ADVICE).finding()
    yield WrongAdvice(analyzed).finding()
