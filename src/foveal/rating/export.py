"""A reader study's answers, progress and audit log, as tables."""

import json

import pandas as pd

from foveal.rating.columns import GROUP, RATER
from foveal.rating.database import Database
from foveal.rating.rows import Cells, export_frame
from foveal.store.columns import flag, integer, optional, text
from foveal.store.tables import Table

PROGRESS = Table(
    "progress",
    "rater, as `foveal rate status` prints it",
    *(RATER, GROUP, integer("done", "pages", "The finished ones of `total`")),
    integer("total", "pages", "The required pages, without the practice"),
    integer("optional_done", "pages", "The finished ones of `optional_total`"),
    integer("optional_total", "pages", "The pages of the supplementary form"),
    text("last_answer", "When the rater last saved an answer, in UTC"),
    flag("revoked", "Whether the rater's link is revoked"),
    text("next_sitting", "During a washout, when the rater's next sitting opens, in UTC"),
)
AUDIT = Table(
    "audit",
    "event in a reader study, in `foveal rate audit`",
    *(integer("number", "", "Its place in the log, from 1"), text("time", "When, in UTC")),
    *(text("event", "What happened, such as `answer` or `locked`"), RATER),
    text("detail", "The answer, the texts or the options, as JSON"),
    *optional(
        integer("order", "", "For an answer, its page. With `rater`, it joins the export's rows"),
        text("case", "For an answer, its case"),
        text("method", "For an answer, its methods in the order of its scores, joined by commas"),
        text("arm", "For a decision, its arm"),
        integer(
            "practice", "0 or 1", "For an answer, whether it is practice, which is not exported"
        ),
    ),
)


def answers_table(database: Database) -> pd.DataFrame:
    """Return the answers as the study's phase exports them, without the practice."""
    rows: list[Cells] = []
    for rater in database.raters():
        for item in database.items_of(rater.id):
            if item.answer and not item.is_practice:
                rows += database.phase.export_rows(database.design, rater, item, item.answer)
    return export_frame(database.phase.export_table, rows)


def audit_table(database: Database) -> pd.DataFrame:
    """List every event, and for an answer, what it was about."""
    items = {item.id: item for rater in database.raters() for item in database.items_of(rater.id)}
    rows: list[Cells] = []
    for event in database.audit_log():
        about: Cells = dict.fromkeys(["order", "case", "method", "arm", "practice"])
        if event.pop("answer"):
            item = items[json.loads(event["detail"])["item"]]
            about = {"order": item.place + 1, "case": item.case, "method": ",".join(item.methods)}
            about |= {"arm": item.arm, "practice": int(item.is_practice)}
        rows.append(event | about)
    return export_frame(AUDIT, rows)


def progress_table(database: Database) -> pd.DataFrame:
    """It holds no scores, so reading it unblinds nobody."""
    rows = []
    for rater in database.raters():
        items = database.items_of(rater.id)
        row: Cells = {"rater": rater.name, "group": rater.group}
        for prefix, extra in (("", False), ("optional_", True)):
            own = [i for i in items if not i.is_practice and i.optional == extra]
            row[f"{prefix}done"] = sum(item.done for item in own)
            row[f"{prefix}total"] = len(own)
        last = max(item.saved_at for item in items)[:16].replace("T", " ")
        opens = None if database.locked else database.access(rater.id).opens
        row["next_sitting"] = f"{opens:%Y-%m-%d %H:%M}" if opens else ""
        rows.append(row | {"last_answer": last, "revoked": not rater.token})
    return PROGRESS.checked(rows)
