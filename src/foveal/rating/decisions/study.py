"""A decision study: its answers, which class is the disease, and what each arm showed."""

import re
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from foveal.errors import FovealError
from foveal.rating.analysis.patients import patient_numbers
from foveal.rating.decisions.long_table import all_classes, read_answers
from foveal.rating.decisions.settings import DecisionSettings
from foveal.rating.records import ADVICE, MAP, UNAIDED
from foveal.spelling import spelling_key
from foveal.stats.arrays import Array
from foveal.tasks.classes import is_healthy
from foveal.tasks.labels import label_named

#: An arm that is named after what it shows needs none of these options.
_OPTIONS = {UNAIDED: "baseline", ADVICE: "advice_arm", MAP: "map_arm"}


@dataclass(frozen=True)
class DecisionStudy:
    answers: pd.DataFrame
    #: The arms that have a role, in the order of the roles, and then the others.
    arms: list[str]
    #: The arm that has each role, where one has.
    roles: dict[str, str]
    #: Empty if it is not known. `why_positive` says where it comes from.
    positive: str
    why_positive: str
    #: The measure on which the conclusions rest.
    measure: str

    @classmethod
    def read(cls, source: Path, settings: DecisionSettings) -> Self:
        return cls.of(read_answers(source, settings.classes), settings)

    @classmethod
    def of(cls, answers: pd.DataFrame, settings: DecisionSettings, of_model: str = "") -> Self:
        """Make the study of checked `answers`.

        `of_model` is the advising model's positive class.
        """
        names = sorted(answers.arm.unique(), key=natural_order)
        roles = _roles(names, settings)
        arms = list(dict.fromkeys([*roles.values(), *names]))
        positive, why = _positive(answers, settings.positive)
        if of_model:
            positive, why = _positive(answers, of_model)[0], "as it is for the model"
        has_decisions, has_scores = (answers.decision != "").any(), answers.score.notna().any()
        measure = settings.measure or ("accuracy" if has_decisions else "auroc")
        if not (has_scores if measure == "auroc" else has_decisions):
            column = "score" if measure == "auroc" else "decision"
            raise FovealError(f"The measure {measure} needs the column '{column}'. Choose another.")
        needs_positive = measure != "accuracy" or (has_scores and len(all_classes(answers)) == 2)
        if needs_positive and not positive:
            raise FovealError(
                f"Foveal cannot tell which of {', '.join(all_classes(answers))} is the disease. "
                "Name it with --positive (in Python, positive=), or in a column 'positive'. "
                "A higher score must point to that class."
            )
        return cls(_with_unseen_advice(answers), arms, roles, positive, why, measure)

    @property
    def raters(self) -> list[str]:
        return sorted(self.answers.rater.unique(), key=natural_order)

    @property
    def cases(self) -> list[str]:
        return sorted(self.answers.case.unique())

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Return every pair of arms.

        Where the roles are known, the arm that shows more comes first.
        """
        pairs = list(combinations(self.arms, 2))
        return [(b, a) if a in self.roles.values() else (a, b) for a, b in pairs]

    @property
    def patients(self) -> Array | None:
        """Return a number for the patient of each of `cases`, or None if no two share one."""
        return patient_numbers(self.answers.groupby("case").patient.first()[self.cases])

    @property
    def is_answered(self) -> pd.Series:
        """Return whether each row has a decision or a score."""
        return (self.answers.decision != "") | self.answers.score.notna()

    @property
    def is_given(self) -> pd.Series:
        """Return whether each row has a decision or a score, or says 'cannot assess'."""
        return self.is_answered | self.answers.cannot_assess

    @property
    def has_steady_advice(self) -> pd.Series:
        """Flag the rows with advice whose reader got no other on that case in another arm."""
        advice = self.answers.advice.mask(self.answers.advice == "")
        kinds = advice.groupby([self.answers.rater, self.answers.case]).transform("nunique")
        return advice.notna() & (kinds == 1)

    @property
    def is_synthetic(self) -> bool:
        return bool(self.answers.synthetic.any())

    def cube(self, values: pd.Series) -> Array:
        """Return a value for each row, as (arms, raters, cases). NaN where there is none."""
        axes = {"arm": self.arms, "rater": self.raters, "case": self.cases}
        cube = np.full([len(names) for names in axes.values()], np.nan)
        places = (pd.Index(names).get_indexer(self.answers[c]) for c, names in axes.items())
        cube[tuple(places)] = values.to_numpy(float)
        return cube

    def named(self, column: str) -> list[str]:
        """Return what an optional column, such as `method`, holds."""
        return sorted(set(self.answers[column]) - {""})


def natural_order(name: str) -> list[tuple[int, str]]:
    """Return a key for sorting, by which 2 comes before 10."""
    parts = re.split(r"([0-9]+)", name)
    return [(int(part) if place % 2 else 0, part) for place, part in enumerate(parts)]


def _roles(arms: list[str], settings: DecisionSettings) -> dict[str, str]:
    given = {}
    for role, option in _OPTIONS.items():
        if (name := getattr(settings, option)) is not None:
            given[role] = label_named(name, arms, option, "the table", "arm")
    if len(set(given.values())) < len(given):
        raise FovealError("The baseline, the advice arm and the map arm must be different arms.")
    by_name = {re.sub("[ _]", "-", spelling_key(a)): a for a in arms if a not in given.values()}
    found = by_name | given
    return {role: found[role] for role in _OPTIONS if role in found}


def _positive(answers: pd.DataFrame, named: str | None) -> tuple[str, str]:
    classes, stated = all_classes(answers), sorted(set(answers.positive) - {""})
    if len(stated) > 1:
        raise FovealError(f"The column 'positive' must name one class, not {', '.join(stated)}.")
    if named is not None:
        found = label_named(named, [*classes, *stated], "positive", "the table")
        if stated and found != stated[0]:
            raise FovealError(
                f"The option positive says '{found}', but the column 'positive' says "
                f"'{stated[0]}'. Remove one."
            )
        return found, "as the option positive says"
    if stated:
        if len(classes) > 1:
            label_named(stated[0], classes, "The column 'positive'", "the table")
        return stated[0], "as the column 'positive' says"
    others = [name for name in classes if not is_healthy(name)]
    if len(classes) == 2 and len(others) == 1:
        return others[0], "which Foveal guessed from the names. To choose another, use --positive"
    return "", ""


def _with_unseen_advice(answers: pd.DataFrame) -> pd.DataFrame:
    """Give an arm without advice the advice that the other arms have, where that is just one."""
    given, advice = answers[answers.advice != ""], answers.advice
    for keys in (["rater", "case"], ["case"]):
        groups = given.groupby(keys).advice
        only = groups.first()[groups.nunique() == 1]
        found = answers[keys].join(only, on=keys).advice.fillna("")
        advice = advice.mask((advice == "") & ~answers.arm.isin(given.arm), found)
    return answers.assign(advice=advice)
