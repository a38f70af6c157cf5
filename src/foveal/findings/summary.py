"""The stored findings as the report's first screen, as a notebook's output, and as plain text."""

import textwrap
from dataclasses import dataclass

from markupsafe import Markup

from foveal.evidence.design.tables import NOTES
from foveal.evidence.stored import StoredStudy
from foveal.findings.comparison.leader import Standings
from foveal.findings.decide import FINDINGS
from foveal.findings.first_screen import (
    SHORT_TITLES,
    Answers,
    gaps,
    reasons,
    remedy_of,
    urgency,
    worded,
)
from foveal.findings.mailing.study import MailedStudy
from foveal.findings.other_clinics import OtherClinics
from foveal.report.html import package_text, render
from foveal.store.migrate import outdated_warning

#: With the limits on figures, this keeps a report's tables small beside its cases.
MOST_SHOWN = 24
STYLE = Markup(package_text("foveal.findings", "summary.css"))


@dataclass(frozen=True)
class Chapter:
    """One of the report's six questions. The first of its `questions` names it."""

    title: str
    link: str
    questions: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.questions[0]


CHAPTERS = (
    Chapter("How accurate is it, and for whom?", "Accuracy", ("accuracy",)),
    Chapter("Does it hold on worse pictures?", "Worse pictures", ("robustness",)),
    Chapter(
        "Does it look where a clinician would, and respond to the signs of disease?",
        "Anatomy, signs",
        ("anatomy", "signs"),
    ),
    Chapter("Does it take a shortcut?", "Shortcuts", ("shortcut",)),
    Chapter("Which heatmap shows what it uses?", "Heatmaps", ("method",)),
    Chapter("Do the heatmaps help clinicians?", "Clinicians", ("clinicians",)),
)


def all_answers(study: MailedStudy) -> list[Answers]:
    pairs = study.table(FINDINGS)[["model", "dataset"]].drop_duplicates().head(MOST_SHOWN)
    return [Answers(study, *pair) for pair in pairs.itertuples(index=False)]


def summary_html(
    study: MailedStudy, answers: list[Answers], standings: Standings, *, with_links: bool
) -> Markup:
    datasets = list(dict.fromkeys(own.dataset for own in answers))
    lines = [line for own in answers for line in own.lines.values()]
    tested = {line.question for line in lines if line.tone != "neutral"}
    values = {
        "answers": sorted(answers, key=lambda own: datasets.index(own.dataset)),
        "measures": list(dict.fromkeys(name for own in answers for name in own.numbers)),
        "columns": {name: title for name, title in SHORT_TITLES.items() if name in tested},
        "untested": {line.question: line for line in lines if line.question not in tested}.values(),
        "reasons": reasons(answers),
        "gaps": list(gaps(answers)),
        "leads": standings.leads,
        "elsewhere": list(OtherClinics(study).sentences()),
        "is_compared": bool(standings.pairs),
        "settings": study.settings,
    }
    template = package_text("foveal.findings", "summary.html")
    return Markup(render(template, (), with_links=with_links, **values))


def summary_for_notebook(study: MailedStudy) -> str:
    summary = summary_html(study, all_answers(study), Standings(study), with_links=False)
    values = {"style": STYLE, "summary": summary, "notes": study.table(NOTES)}
    values |= {"results": study, "outdated": outdated_warning(study.root)}
    return render(package_text("foveal.findings", "notebook.html"), (), **values)


def findings_text(study: StoredStudy, *, with_path: bool = True) -> str:
    synthetic, lines = " (synthetic data)" if study.settings["synthetic"] else "", []
    for (model, dataset), rows in worded(study.table(FINDINGS)).groupby(
        ["model", "dataset"], sort=False
    ):
        lines.append(f"{model} on {dataset}{synthetic}")
        for row in sorted(rows.itertuples(), key=lambda row: urgency(row.tone, row.question)):
            lines.append(f"  {row.title} {row.word}")
            for text in filter(None, (row.sentence, row.next_step and f"Next: {row.next_step}")):
                lines += [f"    {line}" for line in textwrap.wrap(text, 92, break_on_hyphens=False)]
            if row.question == "shortcut" and row.answer != "not-tested":
                lines += [f"      {line}" for line in remedy_of(study, model, dataset).splitlines()]
        lines.append("")
    if warning := outdated_warning(study.root):
        lines += [f"Warning: {warning}", ""]
    if not (study.root / "report.html").exists():
        return "\n".join([*lines, "For the report, run `foveal report` on the results folder."])
    where = study.root / "report.html" if with_path else "report.html, whose path is in .report"
    return "\n".join([*lines, f"Report: {where}"])
