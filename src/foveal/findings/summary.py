"""The stored findings as the report's first screen, as a notebook's output, and as plain text."""

import textwrap
from dataclasses import dataclass
from urllib.parse import urlencode

import pandas as pd
from markupsafe import Markup

from foveal.digests import fingerprint
from foveal.evidence.design.patients import Patients
from foveal.evidence.design.tables import NOTES
from foveal.evidence.shortcuts.tables import SHORTCUTS
from foveal.evidence.stored import EVALUATIONS, StoredStudy
from foveal.findings.decide import FINDINGS, QUESTIONS
from foveal.findings.facts import Facts
from foveal.findings.mailing.study import MailedStudy
from foveal.findings.sign_strips import stored_strip
from foveal.findings.typical import TYPICAL
from foveal.report.bars import Bars
from foveal.report.finding import YES, tone_of, word_for
from foveal.report.html import embedded, package_text, render
from foveal.store.migrate import outdated_warning

#: With the limits on figures, this keeps a report's tables small beside its cases.
MOST_SHOWN = 24
STYLE = Markup(package_text("foveal.findings", "summary.css"))
_KINDS = {question.name: question for question in QUESTIONS}


@dataclass(frozen=True)
class Chapter:
    """One of the report's four questions. The first of its `questions` names it."""

    title: str
    link: str
    questions: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.questions[0]


CHAPTERS = (
    Chapter("Is the model accurate?", "Accuracy", ("accuracy", "robustness")),
    Chapter("Which heatmap shows what it uses?", "Which heatmap", ("method",)),
    Chapter(
        "Does it look where a clinician would?", "Where it looks", ("anatomy", "signs", "shortcut")
    ),
    Chapter("Do the heatmaps help clinicians?", "Clinicians", ("clinicians",)),
)


class Answers:
    """It holds the findings on one model and data set, and what the summary shows beside them."""

    def __init__(self, study: MailedStudy, model: str, dataset: str) -> None:
        self.model, self.dataset, self._facts = model, dataset, Facts(study, model, dataset)
        self.rows = {row.question: row for row in worded(self._facts.table(FINDINGS)).itertuples()}
        tested = self._facts.table(EVALUATIONS).iloc[0]
        self.counted = Patients(study).counted(tested.n, tested.n_patients, model, dataset)
        self.is_external = tested.role == "external"
        self.anchor = f"shortcut-{fingerprint(model, dataset)[:8]}"
        self.remedy = _remedy(study, model, dataset)
        self.typical = next(_typical(study, model, dataset).itertuples(), None)
        self.strip = stored_strip(study, model, dataset)
        self._gallery = study.root / "gallery"
        self._is_pooled = study.members(model, dataset) != [dataset]

    def bars(self, question: str) -> Bars | None:
        return _KINDS[question](self._facts).bars()

    @property
    def typical_picture(self) -> str:
        return embedded(self._gallery / self.typical.file) if self.typical else ""

    def signs_html(self, *, with_links: bool) -> Markup:
        """Return the answer on the signs with its strip. An earlier release's folder has none."""
        template = package_text("foveal.findings", "signs.html") if "signs" in self.rows else ""
        return Markup(render(template, (), own=self, with_links=with_links))

    def cases(self, **state: object) -> str:
        """Return the address of these cases in the explorer."""
        own = {"model": self.model} | ({} if self._is_pooled else {"dataset": self.dataset})
        return f"#cases?{urlencode(own | state)}"


def all_answers(study: MailedStudy) -> list[Answers]:
    pairs = study.table(FINDINGS)[["model", "dataset"]].drop_duplicates().head(MOST_SHOWN)
    return [Answers(study, *pair) for pair in pairs.itertuples(index=False)]


def summary_html(study: StoredStudy, answers: list[Answers], *, with_links: bool) -> Markup:
    values = {"answers": answers, "chapters": CHAPTERS, "settings": study.settings}
    template = package_text("foveal.findings", "summary.html")
    return Markup(render(template, (), with_links=with_links, **values))


def summary_for_notebook(study: MailedStudy) -> str:
    summary = summary_html(study, all_answers(study), with_links=False)
    values = {"style": STYLE, "summary": summary, "notes": study.table(NOTES)}
    values |= {"results": study, "outdated": outdated_warning(study.root)}
    return render(package_text("foveal.findings", "notebook.html"), (), **values)


def findings_text(study: StoredStudy, *, with_path: bool = True) -> str:
    synthetic, lines = " (synthetic data)" if study.settings["synthetic"] else "", []
    for (model, dataset), rows in worded(study.table(FINDINGS)).groupby(
        ["model", "dataset"], sort=False
    ):
        lines.append(f"{model} on {dataset}{synthetic}")
        for row in rows.itertuples():
            lines.append(f"  {row.title} {row.word}")
            for text in filter(None, (row.sentence, row.next_step and f"Next: {row.next_step}")):
                lines += [f"    {line}" for line in textwrap.wrap(text, 92, break_on_hyphens=False)]
            if row.question == "shortcut" and row.answer != "not-tested":
                lines += [f"      {line}" for line in _remedy(study, model, dataset).splitlines()]
        lines.append("")
    if warning := outdated_warning(study.root):
        lines += [f"Warning: {warning}", ""]
    if not (study.root / "report.html").exists():
        return "\n".join([*lines, "For the report, run `foveal report` on the results folder."])
    where = study.root / "report.html" if with_path else "report.html, whose path is in .report"
    return "\n".join([*lines, f"Report: {where}"])


def _remedy(study: StoredStudy, model: str, dataset: str) -> str:
    return max(study.table(SHORTCUTS, model=model, dataset=dataset).remedy, default="")


def worded(rows: pd.DataFrame) -> pd.DataFrame:
    """Add each question's `title`, and each answer's `word` and `tone`."""
    named = rows.rule == "recommended"  # a method may have any name
    kinds = [_KINDS[name] for name in rows.question]
    return rows.assign(
        title=[kind.title for kind in kinds],
        word=rows.answer.where(named, rows.answer.map(word_for)),
        tone=list(map(tone_of, rows.answer.mask(named, YES), (kind.bad_answer for kind in kinds))),
    )


def _typical(study: MailedStudy, model: str, dataset: str) -> pd.DataFrame:
    folder = study.root / "gallery"
    rows = TYPICAL.read(folder) if (folder / str(TYPICAL)).exists() else TYPICAL.empty()
    rows = study.shown(rows).assign(case=rows.case.map(study.shown_id))
    return rows[(rows.model == model) & (rows.dataset == dataset)]
