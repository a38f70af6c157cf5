"""Did the advice help, did the map add anything, and did readers follow wrong advice?"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from foveal.rating.decisions import wording
from foveal.rating.decisions.comparisons import ALPHA, FEW, STRICT_ALPHA, level, of_arms
from foveal.rating.decisions.gaps import difference_in_like_cases, difference_where_paired
from foveal.rating.decisions.measures import FOLLOWS, NAMES, RIGHT_ADVICE, STRICT, WRONG_ADVICE
from foveal.rating.decisions.power import design_powers, pilot_variances
from foveal.rating.decisions.study import ADVICE, MAP, UNAIDED, DecisionStudy
from foveal.rating.decisions.tables import COMPARISONS, SWITCHES
from foveal.rating.power import smallest_design
from foveal.report.wording import listed, percent
from foveal.stats.readings import Readings
from foveal.stats.undefined import Undefined
from foveal.store.tables import Tables

#: A gain under the first is taken as none. The second is the gain that a next study should find.
NEGLIGIBLE, WORTH_FINDING = 0.02, 0.05
#: By the rule of three, fewer cases can miss a kind of case that is as frequent as that.
_CASES_FOR_NO = 3 / NEGLIGIBLE
_SHOWN = {UNAIDED: "unaided", ADVICE: "with the advice", MAP: "with advice and map"}
_OPTIONS = {UNAIDED: "--baseline", ADVICE: "--advice-arm", MAP: "--map-arm"}
_LACKS = {UNAIDED: "an arm without advice", ADVICE: "an arm with advice alone"}
_LACKS[MAP] = "an arm with advice and map"
_NOT_PROOF = "This does not show that there is no effect."
#: Why a difference with a small p may still not count, and the sentence that explains it.
_DOUBTS = {
    "few": (
        "very few readers or cases",
        f"In so small a study, Foveal asks for a p under {STRICT_ALPHA}.",
    ),
    "declined": (
        "the answers 'cannot assess'",
        "If they count as wrong, less than half of this difference is left.",
    ),
    "skipped": (
        "cases that a reader decided in only one arm",
        "On the cases that were decided in both arms, less than half of it is left.",
    ),
    "unlike": (
        "the arms having unlike cases",
        "Among cases of one class, with advice that is as right, less than half of it is left.",
    ),
}
_ANSWERS = {"gain": "yes", "loss": "no", "negligible": "no"}


@dataclass(frozen=True)
class Conclusion:
    question: str
    answer: str
    rule: str
    headline: str
    certainty: str = ""
    details: str = ""
    next_step: str = ""


@dataclass(frozen=True)
class Judge:
    study: DecisionStudy
    #: By measure.
    readings: dict[str, Readings]
    tables: Tables

    def conclusions(self) -> Iterator[Conclusion]:
        roles = self.study.roles
        if len(roles) < len(self.study.arms) > 1:
            yield self._any_difference()
        if ADVICE not in roles and MAP in roles:
            yield self._gain("advice", MAP, UNAIDED, "advice and map")
        else:
            yield self._gain("advice", ADVICE, UNAIDED, "the advice")
        yield self._gain("map", MAP, ADVICE, "the map")
        yield self._wrong_advice()

    def _row(self, measure: str, more: str, less: str) -> Any:
        """The comparison of the arms with these roles, or None."""
        arms = {"arm_a": self.study.roles[more], "arm_b": self.study.roles[less]}
        return next(self.tables.table(COMPARISONS, measure=measure, **arms).itertuples(), None)

    def _change(self, row: Any) -> str:
        tests = self.tables.table(COMPARISONS, measure=row.measure).p.count()
        return wording.change(row, corrected=int(tests) > 1)

    def _numbers(self, row: Any, more: str, less: str) -> str:
        first, second = (wording.value(row.measure, v) for v in (row.value_b, row.value_a))
        start = f"{wording.title(row.measure)} was"
        if row.measure == FOLLOWS:
            start, first = (
                "Where the model was wrong, readers gave its answer",
                f"{first} of the time",
            )
        return f"{start} {first} {_SHOWN[less]} and {second} {_SHOWN[more]}: {self._change(row)}."

    def _lacking(self, question: str, *roles: str) -> Conclusion | None:
        if not (absent := [role for role in roles if role not in self.study.roles]):
            return None
        needs = f"This needs {listed(_LACKS[role] for role in absent)}."
        if len(self.study.roles) == len(self.study.arms):
            return Conclusion(question, "not-tested", "no-arm", needs)
        headline = "It is not known what readers saw in each arm."
        step = f"If the study has that, use {listed(f'`{_OPTIONS[role]}`' for role in absent)}."
        return Conclusion(question, "not-tested", "unknown-arm", headline, needs, next_step=step)

    def _gain(self, question: str, more: str, less: str, what: str) -> Conclusion:
        if lacking := self._lacking(question, less, more):
            return lacking
        row = self._row(self.study.measure, more, less)
        if pd.isna(row.difference):
            return Conclusion(question, "not-tested", "no-value", row.note)
        rule, name = self._rule(row), NAMES[row.measure]
        small = wording.amount(row.measure, NEGLIGIBLE) + wording.unit(row.measure)
        headline, caution = {
            "gain": (f"The readers' {name} was higher with {what}.", ""),
            "loss": (f"The readers' {name} was lower with {what}.", ""),
            "negligible": (f"Any gain in {name} from {what} is under {small}.", ""),
            "not-shown": (f"The study shows no clear effect of {what} on {name}.", _NOT_PROOF),
            "no-test": (f"The effect of {what} could not be tested.", ""),
            **{
                doubt: (f"The effect of {what} depends on {cause}.", explanation)
                for doubt, (cause, explanation) in _DOUBTS.items()
            },
        }[rule]
        if rule == "not-shown" and row.p < ALPHA:
            caution = f"The interval is not corrected for testing several pairs. {caution}"
        certainty = " ".join(filter(None, [self._numbers(row, more, less), caution, row.note]))
        details = "\n".join(self._other_measures(more, less, row.note))
        step = self._larger_study(row) if rule == "not-shown" else ""
        answer = _ANSWERS.get(rule, "unclear")
        return Conclusion(question, answer, rule, headline, certainty, details, step)

    def _rule(self, row: Any) -> str:
        if pd.isna(row.p):
            return "no-test"
        if row.p_holm < ALPHA:
            return self._doubt(row) or ("gain" if row.difference > 0 else "loss")
        is_large = self._readings(row).fewest_patients >= _CASES_FOR_NO and FEW not in row.note
        highest = max(row.high, strict.high) if (strict := self._strict(row)) else row.high
        return "negligible" if is_large and highest < NEGLIGIBLE else "not-shown"

    def _doubt(self, row: Any) -> str:
        """The key in `_DOUBTS` of what speaks against a difference with a small p, if any."""
        arms = row.arm_a, row.arm_b
        if (strict := self._strict(row)) and strict.difference / row.difference < 0.5:
            return "declined"
        if difference_where_paired(self.study, row.measure, *arms) / row.difference < 0.5:
            return "skipped"
        can_be_unlike = row.measure == "accuracy" and row.shared_cases != "all"
        if can_be_unlike and difference_in_like_cases(self.study, *arms) / row.difference < 0.5:
            return "unlike"
        return "" if row.p_holm < level(self._readings(row)) else "few"

    def _strict(self, row: Any) -> Any:
        """The same comparison of accuracies with 'cannot assess' as wrong, or None."""
        rows = self.tables.table(COMPARISONS, measure=STRICT, arm_a=row.arm_a, arm_b=row.arm_b)
        return next(rows.itertuples(), None) if row.measure == "accuracy" else None

    def _readings(self, row: Any) -> Readings:
        return of_arms(self.study, self.readings[row.measure], (row.arm_a, row.arm_b))

    def _other_measures(self, more: str, less: str, said: str) -> Iterator[str]:
        for measure in ("accuracy", "auroc", STRICT, RIGHT_ADVICE, WRONG_ADVICE):
            row = self._row(measure, more, less)
            if measure != self.study.measure and row and pd.notna(row.difference):
                note = "" if row.note == said else row.note
                yield f"{self._numbers(row, more, less)} {note}".strip()

    def _larger_study(self, row: Any) -> str:
        gain = wording.amount(row.measure, WORTH_FINDING) + wording.unit(row.measure)
        if level(self._readings(row)) < ALPHA:  # its interval and variances are too rough
            return "Add readers and cases."
        if row.high < WORTH_FINDING:
            return f"Say in your paper that a gain of {gain} or more is unlikely."
        try:
            parts = pilot_variances(self.study, self.readings[row.measure], (row.arm_a, row.arm_b))
        except Undefined:
            return "Add readers and cases."
        designs = design_powers(parts, WORTH_FINDING, len(self.study.pairs))
        # A small study's variance among readers is rough, so few readers are a risk.
        best = smallest_design(designs[designs.raters >= min(2 * row.n_raters, 20)], 0.8)
        if best is None:
            return f"Even a large study may miss a gain of {gain}. See `foveal rate power`."
        return (
            f"To find a gain of {gain}, this design needs about {best.raters:.0f} readers and "
            f"{best.cases:,.0f} cases in each arm. See `foveal rate power`."
        )

    def _wrong_advice(self) -> Conclusion:
        """Readers also make the model's mistakes unaided, so only a rise shows that they follow."""
        question, aided = "wrong-advice", [r for r in (ADVICE, MAP) if r in self.study.roles]
        if lacking := self._lacking(question, UNAIDED, *(aided or [ADVICE])):
            return lacking
        rows = {role: self._row(FOLLOWS, role, UNAIDED) for role in aided}
        if not all(rows.values()):
            needs = "This needs the columns 'decision' and 'advice'."
            return Conclusion(question, "not-tested", "no-advice", needs)
        if not (rows := {role: row for role, row in rows.items() if pd.notna(row.difference)}):
            needs = "This needs decisions on cases with wrong advice, both unaided and aided."
            return Conclusion(question, "not-tested", "no-wrong-advice", needs)
        doubts = {role: self._doubt(row) for role, row in rows.items() if row.p_holm < ALPHA}
        clear = {role: rows[role] for role, doubt in doubts.items() if not doubt}
        if rose := [role for role, row in clear.items() if row.difference > 0]:
            answer, rule, shown, caution = "yes", "followed", rose[0], ""
            headline = f"Readers made the model's mistakes more often {_SHOWN[shown]} than unaided."
        elif len(clear) == len(rows):
            answer, rule, shown, caution = "no", "resisted", next(iter(rows)), ""
            headline = "Readers made the model's mistakes less often with its advice than unaided."
        else:
            answer, shown = "unclear", next(role for role in rows if role not in clear)
            rule, caution = ("no-test", "") if pd.isna(rows[shown].p) else ("not-shown", _NOT_PROOF)
            if shown in doubts:
                rule, caution = doubts[shown], _DOUBTS[doubts[shown]][1]
            headline = "The study cannot tell whether readers followed wrong advice."
        numbers = {role: self._numbers(row, role, UNAIDED) for role, row in rows.items()}
        certainty = " ".join(filter(None, [numbers.pop(shown), caution, rows[shown].note]))
        details = "\n".join([*numbers.values(), *self._switches()])
        step = "Add cases on which the model is wrong." if rule == "not-shown" else ""
        return Conclusion(question, answer, rule, headline, certainty, details, step)

    def _switches(self) -> Iterator[str]:
        roles = {arm: role for role, arm in self.study.roles.items()}
        for row in self.tables.table(SWITCHES, before=self.study.roles[UNAIDED]).itertuples():
            if row.n_disagreed and row.after in roles:
                yield (
                    f"{_SHOWN[roles[row.after]].capitalize()}, readers switched to {row.advice} "
                    f"advice in {row.n_switched} of the {row.n_disagreed} answers that had "
                    f"differed from it ({percent(row.switched, 0)})."
                )

    def _any_difference(self) -> Conclusion:
        """Of all pairs, without a claim about advice or maps."""
        name, rows = NAMES[self.study.measure], self.tables.table(COMPARISONS)
        rows = rows[rows.measure == self.study.measure].sort_values("p", kind="stable")
        lines = [
            f"{wording.title(row.measure)} was {wording.value(row.measure, row.value_a)} in "
            f"'{row.arm_a}' and {wording.value(row.measure, row.value_b)} in '{row.arm_b}': "
            f"{self._change(row)}. {row.note}".strip()
            for row in rows.dropna(subset="difference").itertuples()
        ]
        first, details = next(rows.itertuples()), "\n".join(lines[1:])
        if not lines:
            return Conclusion("arms", "not-tested", "no-value", first.note)
        if pd.isna(first.p):
            headline = "The difference between the arms could not be tested."
            return Conclusion("arms", "unclear", "no-test", headline, lines[0], details)
        if first.p_holm < ALPHA and (doubt := self._doubt(first)):
            cause, explanation = _DOUBTS[doubt]
            headline, certainty = f"The difference depends on {cause}.", f"{lines[0]} {explanation}"
            return Conclusion("arms", "unclear", doubt, headline, certainty, details)
        if first.p_holm < ALPHA:
            high, low = (first.arm_a, first.arm_b)[:: 1 if first.difference > 0 else -1]
            headline = f"The readers' {name} was higher in the arm '{high}' than in '{low}'."
            return Conclusion("arms", "yes", "differ", headline, lines[0], details)
        headline = f"The study shows no clear difference in {name} between the arms."
        certainty = f"{lines[0]} This does not show that the arms are equal."
        step = "Plan a larger study with `foveal rate power`."
        return Conclusion("arms", "unclear", "not-shown", headline, certainty, details, step)
