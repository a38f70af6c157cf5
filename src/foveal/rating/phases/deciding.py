"""The study of decisions: do the model's advice and its map help a reader to diagnose?"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from foveal.errors import FovealError, suggest
from foveal.rating.cases import Case, Pool
from foveal.rating.columns import CASE, GROUP, RATER, SKETCH
from foveal.rating.phases.base import Phase, PhaseTexts, in_own_words, page_cells
from foveal.rating.phases.designs import reading_design
from foveal.rating.records import (
    CANNOT_ASSESS,
    UNAIDED,
    Access,
    Answer,
    Decisions,
    Design,
    Item,
    Rater,
    Reason,
    Refusal,
    StoredItem,
)
from foveal.rating.request import CreateOptions
from foveal.rating.rows import Cells
from foveal.report.html import package_text
from foveal.spelling import spelled_like
from foveal.store.columns import integer, number, optional, text
from foveal.store.tables import Table

#: A key for each class. The missing letters do other things on the page.
_CLASS_KEYS = "ABCDEGIJKLMN"
MOST_CLASSES, _SUREST = len(_CLASS_KEYS), 5
DECISIONS = Table(
    "decisions",
    "reader, case and arm of a study of decisions, in `foveal rate export`",
    *(RATER, CASE, text("arm", "`unaided`, `advice` or `advice-and-map`")),
    text("truth", "The case's label"),
    text("decision", "The reader's diagnosis. Empty if there is none"),
    text("advice", "The model's diagnosis. In the arm `unaided` the reader did not see it"),
    number(
        "score",
        "points",
        "With two classes: the confidence less 0.5, and negative if the decision is not `positive`",
    ),
    text("positive", "Of two classes, the disease"),
    integer("confidence", "points", "From 1 (a guess) to 5 (certain)"),
    integer("cannot_assess", "0 or 1", "Whether the reader answered 'cannot assess'"),
    number("seconds", "seconds", "How long the page was visible, up to its last change"),
    text("design", "`sequential` or `crossed`"),
    number("washout_days", "days", "In the crossed design, the least time between two sittings"),
    integer("sitting", "", "The page's sitting, from 1"),
    integer("order", "", "The page's place among the reader's pages, from 1"),
    text("method", "The heatmap method of the arm `advice-and-map`"),
    *(text("model", "The model that gave the advice"), GROUP),
    text("experience", "The reader's experience, as the list of raters gives it"),
    *(text("dataset", "The case's data set"), text("comment", "The reader's comment on the page")),
    text("saved_at", "When the page was last saved, in UTC"),
    integer("synthetic", "0 or 1", "Whether the images are synthetic"),
    *optional(SKETCH),
)


class DecidingTexts(PhaseTexts):
    confidence: str
    advice: str
    no_advice: str


class Decision(Answer):
    #: The place of the diagnosis among the classes, and the confidence. Both or neither.
    scores: list[Annotated[int, Field(ge=0)] | Literal["cannot-assess"] | None]


class Deciding(Phase):
    """A page shows a case alone, with the model's advice, or with the advice and a map."""

    name, noun, usual_cases = "decide", "study of decisions", 60
    template = package_text("foveal.rating.phases", "deciding.html")
    texts = package_text("foveal.rating.phases", "deciding.toml")
    texts_type, answer_type, export_table = DecidingTexts, Decision, DECISIONS
    takes_promoted, most_promoted = True, 1
    scale_in_panel, one_answer, has_gates = False, True, True

    def prepared(self, pool: Pool, options: CreateOptions) -> Pool:
        _check_options(options)
        if pool.target != "predicted":
            raise FovealError(
                f"The maps explain '{pool.target}', and a reader must see the map of the model's "
                'own advice. Run the study again with heatmaps.target = "predicted".'
            )
        if pool.has_moved:
            raise FovealError(
                "The original files have moved, and readers would diagnose worse from the smaller, "
                "stored pictures. Put the files back, or run the study again from their new place."
            )
        every = pool.cases + pool.denied  # a mildest grade is advice too
        cases = [replace(c, diagnosis=c.predicted) for c in every if c.label and c.predicted]
        if not pool.classes or not cases:
            raise FovealError(
                "A study of decisions needs one class or grade for each image, both as its label "
                "and as the model's prediction. A manifest gives these as `label` and `predicted`."
            )
        classes = tuple(dict.fromkeys([*pool.classes, *sorted(case.label for case in cases)]))
        if not 2 <= len(classes) <= MOST_CLASSES:
            raise FovealError(
                f"Readers can choose from 2 to {MOST_CLASSES} classes, not from {len(classes)}."
            )
        if lacking := len(every) - len(cases):
            pool.warnings.append(
                f"{lacking} images are left out: they lack a label or a prediction."
            )
        return replace(pool, cases=cases, classes=classes)

    def decisions(self, pool: Pool, options: CreateOptions) -> Decisions:
        return Decisions(
            design=options.design or "sequential",
            washout_days=options.washout_days,
            classes=pool.classes,
            positive=_positive(pool, options.positive),
        )

    def default_methods(self, pool: Pool, methods: list[str], top: int) -> list[str]:
        chosen = ([method for method in methods if method in pool.trusted] or methods)[:1]
        if len(methods) > 1:
            pool.warnings.append(f"Took {chosen[0]}. Choose with --methods or --promote.")
        return chosen

    def check_maps(self, count: int) -> None:
        if count != 1:
            raise FovealError("A study of decisions shows one map. Name one with --methods.")

    def stratum(self, case: Case) -> tuple[object, ...]:
        return case.correct, case.label

    def summary(self, design: Design, pool: Pool, cases: list[Case]) -> list[str]:
        assert design.decisions
        wrong, usual = (sum(not case.correct for case in own) for own in (cases, pool.cases))
        overall = usual / len(pool.cases) if pool.mistakes is None else pool.mistakes
        lines = [
            f"The model's advice is wrong in {wrong} of the {len(cases)} cases "
            f"({wrong / len(cases):.0%}), and in {overall:.0%} of all its tested images. "
            "--mistakes sets the first share."
        ]
        if days := design.decisions.washout_days:
            return [
                *lines,
                f"Crossed design: 3 sittings of {len(cases)} pages, at least {days:g} days apart.",
            ]
        return [*lines, f"Sequential design: 3 pages for each case, {3 * len(cases)} in all."]

    def arranged(self, design: Design, rater: int, items: list[Item]) -> list[Item]:
        practice = [item for item in items if item.kind == "practice"]
        cases = items[len(practice) :]
        return reading_design(design.decisions).pages(rater, practice, cases, design.seed)

    def access(self, design: Design, items: list[StoredItem], now: datetime) -> Access:
        return reading_design(design.decisions).access(items, now)

    def rules(self, design: Design, access: Access) -> dict[str, dict[str, Any]]:
        return reading_design(design.decisions).rules(access.items)

    def offline_problem(self, design: Design) -> str:
        return reading_design(design.decisions).offline_problem

    def scales(self, design: Design, texts: Mapping[str, Any]) -> list[dict[str, Any]]:
        assert design.decisions
        own, names = texts[self.name], design.decisions.classes
        classes = [[n, _CLASS_KEYS[n], in_own_words(name, texts)] for n, name in enumerate(names)]
        cannot = [CANNOT_ASSESS, "X", texts["words"]["cannot_assess"]]
        levels = [[n, str(n), words] for n, words in enumerate(own["anchors"], start=1)]
        return [
            {"label": own["question"], "choices": [*classes, cannot]},
            {"label": own["confidence"], "choices": levels},
        ]

    def shown(self, item: StoredItem, texts: Mapping[str, Any]) -> dict[str, Any]:
        return {"diagnosis": "" if item.arm == UNAIDED else in_own_words(item.diagnosis, texts)}

    def introduction(self, design: Design) -> str:
        return reading_design(design.decisions).introduction

    def obstacle(self, design: Design, access: Access, item: StoredItem) -> Reason | None:
        return reading_design(design.decisions).obstacle(access, item)

    def check_answer(self, design: Design, item: StoredItem, answer: Answer) -> None:
        assert design.decisions
        count = len(design.decisions.classes)
        match answer.scores:
            case [None, None] | ["cannot-assess", "cannot-assess"]:
                return
            case [int(place), int(confidence)] if place < count and 1 <= confidence <= _SUREST:
                return
        raise Refusal(
            422, f"An answer needs one of the classes, and a confidence from 1 to {_SUREST}."
        )

    def export_rows(
        self, design: Design, rater: Rater, item: StoredItem, answer: Answer
    ) -> Iterator[Cells]:
        assert design.decisions
        fixed, (place, confidence) = design.decisions, answer.scores
        row = page_cells(design, rater, item, answer) | {"arm": item.arm, "truth": item.label}
        row |= {"advice": item.diagnosis, "model": design.model, "method": design.methods[0]}
        row |= fixed.model_dump(include={"design", "washout_days", "positive"})
        row |= {"sitting": item.sitting, "cannot_assess": int(place == CANNOT_ASSESS)}
        row |= {"decision": "", "confidence": None, "score": None}
        if isinstance(place, int) and isinstance(confidence, int):
            row |= {"decision": fixed.classes[place], "confidence": confidence}
            if fixed.positive:
                row["score"] = (confidence - 0.5) * (1 if row["decision"] == fixed.positive else -1)
        if place is not None or answer.comment:
            yield row


def _check_options(options: CreateOptions) -> None:
    if options.correct_only:
        raise FovealError(
            "Advice is the model's real output, mistakes included. Leave out --correct-only. "
            "--mistakes sets their share."
        )
    if given := options.given("controls", "repeats", "supplementary"):
        raise FovealError(f"A study of decisions has no {given[0]}. Leave it out.")
    if options.design == "crossed" and not options.washout_days:
        raise FovealError(
            "The crossed design needs a pause between sittings, so that readers forget the cases. "
            "State it, as in --washout-days 28."
        )
    if options.design != "crossed" and options.washout_days:
        raise FovealError("Only sittings have a washout. Add --design crossed.")


def _positive(pool: Pool, named: str | None) -> str:
    if len(pool.classes) > 2:
        if named:
            raise FovealError("--positive is for two classes. Leave it out.")
        return ""
    (positive,) = spelled_like([named or pool.positive], pool.classes)
    if not positive:
        first, second = pool.classes
        raise FovealError(f"Is '{first}' or '{second}' the disease? Name it with --positive.")
    if positive not in pool.classes:
        raise FovealError(f"There is no class '{positive}'. {suggest(positive, pool.classes)}")
    return positive
