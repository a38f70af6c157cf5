"""The page of a decision study, and the part of it that a model's report shows too."""

from dataclasses import dataclass, replace

import pandas as pd
from markupsafe import Markup

from foveal.rating.decisions import tables, wording
from foveal.rating.decisions.measures import FOLLOWS
from foveal.rating.decisions.remarks import ENRICHED
from foveal.rating.decisions.report import views
from foveal.rating.decisions.report.figures import READERS_CAPTION
from foveal.report.bars import Bar, Bars
from foveal.report.figures import PageFigures
from foveal.report.finding import NO, NOT_TESTED, YES, tone_of, word_for
from foveal.report.html import package_text, render
from foveal.store.results import Results
from foveal.store.tables import Tables

TITLES = {
    "arms": "Do the arms differ?",
    "advice": "Did the advice help?",
    "map": "Did the map add anything?",
    "wrong-advice": "Did readers follow wrong advice?",
}
_ROLES = {"advice": ("unaided", "advice"), "map": ("advice", "advice-and-map")}
_NAME_ARMS = (
    "If the study is about a model's advice, name its arms with `--baseline`, `--advice-arm` and "
    "`--map-arm`."
)


@dataclass(frozen=True)
class Card:
    """A row of `conclusions.csv`, with what the first screen shows beside it."""

    question: str
    title: str
    word: str
    tone: str
    headline: str
    certainty: str
    details: str
    next_step: str
    bars: Bars | None


def cards(found: Tables) -> list[Card]:
    """Return a card for each question. Without the arms' roles, one stands for three of them."""
    own = [_card(found, row) for _, row in found.table(tables.CONCLUSIONS).iterrows()]
    if len(own) <= 3 or found.table(tables.ARMS).role.any():
        return own
    untested = replace(own[1], word="Not tested", tone="neutral", certainty="", bars=None)
    return [own[0], replace(untested, title="Did advice or a map help?", next_step=_NAME_ARMS)]


def _card(found: Tables, row: pd.Series) -> Card:
    tone = tone_of(row.answer, bad_answer=YES if row.question == "wrong-advice" else NO)
    if row.question == "arms" and row.answer == YES:
        tone = "neutral"
    bars = None if row.answer == NOT_TESTED else question_bars(found, row.question)
    said = row.headline, row.certainty, row.details, row.next_step
    return Card(row.question, TITLES[row.question], word_for(row.answer), tone, *said, bars)


def question_bars(found: Tables, question: str) -> Bars | None:
    """Draw each arm's mean, with the arms that the question compares in color.

    Where each pair has its own readers, an arm has several means, and there are no bars.
    """
    measure = FOLLOWS if question == "wrong-advice" else views.main_measure(found)
    arms, means = found.table(tables.ARMS), found.table(tables.PERFORMANCE, measure=measure)
    pairs, values = found.table(tables.COMPARISONS, measure=measure), means.set_index("arm").value
    for side in "ab":
        if ((pairs[f"arm_{side}"].map(values) - pairs[f"value_{side}"]).abs() > 1e-9).any():
            return None
    roles = set(_ROLES.get(question, arms.role))
    main = set(arms.arm[arms.role.isin(roles)] if roles <= set(arms.role) else arms.arm)
    rows = [
        Bar(row.arm, row.value, row.low, row.high, is_main=row.arm in main)
        for row in means.dropna(subset="value").head(4).itertuples()
    ]
    return Bars(wording.title(measure), rows, measure != "auroc", most=1) if rows else None


def report_page(results: Results, figure: PageFigures) -> str:
    return render(
        package_text(__package__, "decisions.html"),
        tables.TABLES,
        results=results,
        table=results.table,
        cards=cards(results),
        figure=figure,
        size_of=wording.size_of,
        enriched=ENRICHED,
        readers_caption=READERS_CAPTION,
        style=Markup(package_text(__package__, "decisions.css")),
        views=views,
    )
