"""What a phase decides. Unless it says otherwise, a rater scores all of a case's maps at once."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
from pydantic import Field

from foveal.errors import FovealError
from foveal.options import Options
from foveal.rating.cases import Case, Pool
from foveal.rating.columns import CASE, DIAGNOSIS, FORM, GROUP, RATER, SCORE, SKETCH
from foveal.rating.records import (
    CANNOT_ASSESS,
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
from foveal.rating.rows import Cells, score_cells
from foveal.spelling import spelled_like
from foveal.store.columns import integer, number, optional, text
from foveal.store.common_columns import LABEL, METHOD
from foveal.store.tables import Table

#: For each case, its methods in the order of the panels.
Panels = Mapping[int, tuple[str, ...]]
RATINGS = Table(
    "ratings",
    "answered map, in `foveal rate export`. A page with only a comment has rows without a score",
    *(RATER, CASE, METHOD, *SCORE, GROUP),
    text("experience", "The rater's experience, as the list of raters gives it"),
    *(FORM, DIAGNOSIS, LABEL, text("dataset", "The case's data set")),
    integer("control", "0 or 1", "Whether the map is a hidden control"),
    integer("repeat", "0 or 1", "Whether the page shows an earlier one again"),
    integer("position", "", "The map's panel, from 1"),
    integer("order", "", "The page's place among the rater's pages, from 1"),
    number("seconds", "seconds", "How long the whole page was visible, up to its last change"),
    text("comment", "The rater's comment on the whole page"),
    text("saved_at", "When the page was last saved, in UTC"),
    integer("synthetic", "0 or 1", "Whether the images are synthetic"),
    *optional(SKETCH),
)


class PhaseTexts(Options):
    title: str
    welcome: str
    question: str
    rubric: list[str]
    anchors: list[str] = Field(min_length=5, max_length=5)


class Phase:
    #: For `--phase`, and for its section of texts.toml.
    name: str
    #: Its page, which extends page.html, and its section of texts.toml in English.
    template: str
    texts: str
    texts_type: type[Options] = PhaseTexts
    answer_type: type[Answer] = Answer
    export_table: Table = RATINGS
    #: What messages call such a study, and what tables call its required cases.
    noun, main_form = "reader study", "main"
    usual_cases = 10
    #: Whether its best methods can be promoted, and whether it can take promoted methods.
    promotes = takes_promoted = False
    #: How many of the promoted methods it takes, best first. None takes all.
    most_promoted: int | None = None
    #: For the page: a score turns the page; each map has a scale of its own; a page's scores are
    #: parts of one answer, with a scale for each part.
    score_turns_page, scale_in_panel, one_answer = False, True, False
    #: Whether what a rater may see or change depends on their other answers. See `access`.
    has_gates = False

    # Creating a study

    def prepared(self, pool: Pool, options: CreateOptions) -> Pool:
        """Return the cases that it can use. Raise a FovealError if the options do not fit it."""
        if given := options.given("design", "washout_days", "mistakes", "positive"):
            raise FovealError(f"{given[0]} is for a study of decisions. Use --phase decide.")
        if not pool.denied:
            return pool
        left_out = (
            f"{len(pool.denied)} predictions are left out: their maps explain {pool.denied_target}."
        )
        return replace(pool, warnings=[*pool.warnings, left_out])

    def decisions(self, pool: Pool, options: CreateOptions) -> Decisions | None:
        return None

    def summary(self, design: Design, pool: Pool, cases: list[Case]) -> list[str]:
        """Return what else to tell the organizer about the new study and its main cases."""
        return []

    def default_methods(self, pool: Pool, methods: list[str], top: int) -> list[str]:
        """Return those of `methods` to show if the user names none."""
        return methods

    def spare_patients(self, patients: int) -> int:
        """Return how many to leave unused, if possible, so that a later phase has fresh ones."""
        return 0

    def check_maps(self, count: int) -> None:
        """Raise a FovealError if its pages cannot show so many maps of a case."""

    def check_cases(self, pool: Pool, cases: list[Case]) -> None:
        """Raise a FovealError if its pages cannot show these cases, or add a warning to `pool`."""

    def stratum(self, case: Case) -> tuple[object, ...]:
        """The main cases are numbered in this order, so `arranged` can spread like cases evenly."""
        return ()

    def items_per_case(self, maps: int) -> int:
        return 1

    def items(self, panels: Panels, form: str, rng: np.random.Generator) -> list[Item]:
        """Return one rater's pages of one form, in order."""
        return [Item(int(c), panels[c], form, "rated") for c in rng.permutation(list(panels))]

    def arranged(self, design: Design, rater: int, items: list[Item]) -> list[Item]:
        """Return all of one rater's pages in their final order."""
        return items

    # Serving it

    def access(self, design: Design, items: list[StoredItem], now: datetime) -> Access:
        """`items` are all of one rater's pages."""
        return Access(items)

    def scales(self, design: Design, texts: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Return each scale's label, and its choices as the score, its key and its words."""
        anchors = [[n, str(n), words] for n, words in enumerate(texts[self.name]["anchors"])]
        cannot = [CANNOT_ASSESS, "X", texts["words"]["cannot_assess"]]
        return [{"label": "", "choices": [*anchors, cannot]}]

    def shown(self, item: StoredItem, texts: Mapping[str, Any]) -> dict[str, Any]:
        """Return what the browser is told about an item's case. A withheld item is not asked."""
        return {"diagnosis": ""}

    def rules(self, design: Design, access: Access) -> dict[str, dict[str, Any]]:
        """Say by an item's id whether its answer is `final`, and which item it comes `after`."""
        return {}

    def offline_problem(self, design: Design) -> str:
        """Say why a page without a server cannot keep the design's rules, and what to do."""
        return ""

    def introduction(self, design: Design) -> str:
        """Return the name of the words that explain the design's rules on the welcome page."""
        return ""

    def obstacle(self, design: Design, access: Access, item: StoredItem) -> Reason | None:
        """Return why the item's answer cannot change now. Only a phase with gates is asked."""
        return None

    def check_answer(self, design: Design, item: StoredItem, answer: Answer) -> None:
        """Raise a Refusal if the answer does not fit the item."""
        if len(answer.scores) != len(item.methods):
            raise Refusal(422, "An answer needs one score for each heatmap.")

    # Exporting it

    def export_rows(
        self, design: Design, rater: Rater, item: StoredItem, answer: Answer
    ) -> Iterator[Cells]:
        """Yield an answered item's rows in `export_table`."""
        row = page_cells(design, rater, item, answer) | {"label": item.label, "form": item.form}
        row |= {"diagnosis": item.diagnosis, "repeat": int(item.kind == "repeat")}
        only_comment = answer.comment and all(score is None for score in answer.scores)
        for position, (method, score) in enumerate(zip(item.methods, answer.scores, strict=True)):
            if score is not None or only_comment:
                shown = {"method": method, "control": int(method in design.controls)}
                yield row | shown | {"position": position + 1} | score_cells(score)


def page_cells(design: Design, rater: Rater, item: StoredItem, answer: Answer) -> Cells:
    """Return what every phase exports about an answered page."""
    row: Cells = {"rater": rater.name, "group": rater.group, "experience": rater.experience}
    row |= {"case": item.case, "dataset": item.dataset, "order": item.place + 1}
    row |= {"seconds": round(answer.seconds, 2), "comment": answer.comment}
    return row | {"saved_at": item.saved_at, "synthetic": int(design.synthetic)}


def in_own_words(diagnosis: str, texts: Mapping[str, Any]) -> str:
    """Return the diagnosis as the section `[diagnoses]` of the texts words it."""
    (name,) = spelled_like([diagnosis], list(texts["diagnoses"]))
    return str(texts["diagnoses"].get(name, name))
