"""The report: one HTML file that joins the findings, the evidence and the case explorer."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from markupsafe import Markup

from foveal.errors import FovealError
from foveal.evidence.base import LEFT_OUT, Evidence
from foveal.evidence.design.tables import ASSUMPTIONS, NOTES
from foveal.evidence.kinds import KINDS
from foveal.evidence.stored import DATASETS, StoredStudy
from foveal.findings import summary
from foveal.findings.comparison.leader import Standings
from foveal.findings.decide import FINDINGS
from foveal.findings.explorer import write as explorer
from foveal.findings.facts import Facts
from foveal.findings.first_screen import Answers
from foveal.findings.mailing.study import MailedStudy
from foveal.findings.ranking import RANKING
from foveal.findings.ranking_views import ranking_views
from foveal.findings.submission import methods_text, write_for_submission
from foveal.findings.summary import CHAPTERS, MOST_SHOWN
from foveal.findings.tabulate import complete_older_folder
from foveal.report.figures import PageFigures, save_figures, write_captions
from foveal.report.html import PageTables, package_text, render
from foveal.report.key import KEY
from foveal.report.references import cited_in, reference
from foveal.store.folder import STAMP, ResultsFolder, claim, read_run
from foveal.store.migrate import outdated_warning
from foveal.store.tables import Table

Writer = Callable[[MailedStudy, Path], None]
_TABLES = ASSUMPTIONS, DATASETS, LEFT_OUT, NOTES
#: Stands for the explorer until it is known how much room the rest leaves.
_CASES = Markup("<!-- cases -->")
_NO_CASES = Markup(
    '<p class="note">This folder has no maps. For the case explorer, run the study again.</p>'
)


@dataclass(frozen=True)
class Section:
    """A folded part of the report. It lies under a question, or else under the data."""

    name: str
    title: str
    purpose: str
    question: str
    html: Markup
    files: Sequence[str]


def write_figures(study: StoredStudy, folder: Path, *, for_print: bool = False) -> None:
    figures = (figure for kind in KINDS for figure in kind.figures(study))
    save_figures(figures, folder, synthetic=study.settings["synthetic"], for_print=for_print)


def _write_figures_for_print(study: MailedStudy, folder: Path) -> None:
    write_figures(study, folder, for_print=True)
    write_captions(folder, partial(_without_cases, study))


#: The folders that follow from the tables alone, each with what writes it. A run writes only what
#: the page shows, until `foveal report` has asked for all that a paper needs.
FOR_PAGE: dict[str, Writer] = {"figures": write_figures}
FOR_PAPER: dict[str, Writer] = {
    "figures": _write_figures_for_print,
    "submission": write_for_submission,
}


def has_files_for_paper(root: Path) -> bool:
    return (root / "submission" / STAMP).exists()


def rebuild_report(root: Path, *, show_names: bool = False) -> StoredStudy:
    """Write the report and the files for a paper, from `tables` and `gallery` alone."""
    study = StoredStudy.open(root)
    with claim(root) as folder:
        run = read_run(root)
        if not folder.is_current("tables", run["stages"]["tables"]):
            raise FovealError(f"{root / 'tables'} lacks a table. Run the study's command again.")
        complete_older_folder(study)
        mailed = MailedStudy(study, show_names=show_names)
        # A later run must not take figures with names for its own, or the other way round.
        stamps = run["stages"] if show_names == run.get("show_names", False) else {}
        for name, write in FOR_PAPER.items():
            with folder.stage(name, stamps.get("figures", "")) as draft:
                write(mailed, draft)
        write_report(mailed, folder)
        folder.write_run(run)
    return study


def write_report(study: MailedStudy, folder: ResultsFolder) -> None:
    page = report_page(study)
    study.save_key()
    folder.write_text("report.html", page)


def discard_report(folder: ResultsFolder) -> None:
    """Remove an earlier run's page and its folders, which must not stand beside other tables."""
    for name in FOR_PAPER:
        folder.discard(name)
    for name in "report.html", str(KEY):
        (folder.root / name).unlink(missing_ok=True)


def report_page(study: MailedStudy) -> str:
    page = _without_cases(study, PageFigures(study.root / "figures"))
    cases = explorer.explorer_section(study, explorer.REPORT_BYTES - len(page.encode()))
    return str(page).replace(_CASES, cases or _NO_CASES, 1)


def _without_cases(study: MailedStudy, figure: PageFigures) -> Markup:
    answers, standings = summary.all_answers(study), Standings(study)
    methods = methods_text(study, standings)
    guessing = study.table(FINDINGS, question="anatomy", rule="at-chance")
    usual = {"results": study, "table": study.table, "settings": study.settings, "figure": figure}
    usual |= {"most": MOST_SHOWN, "outdated": outdated_warning(study.root)}
    usual["at_chance"] = set(zip(guessing.model, guessing.dataset, strict=True))
    main_figures = {  # first, so that they are the last to lose their room
        (question, own.model, own.dataset): _main_figure(study, question, own, figure)
        for own in answers
        for question in own.rows
    }
    styles = Markup(package_text("foveal.findings", "report.css")), summary.STYLE, explorer.STYLE
    return _own(
        "report.html",
        usual,
        summary=summary.summary_html(study, answers, standings, with_links=True),
        answers=answers,
        tested=len(study.table(FINDINGS, question="accuracy")),
        warnings=len(study.table(NOTES)) + bool(usual["outdated"]),
        chapters=CHAPTERS,
        main_figures=main_figures,
        sections=list(_sections(study, standings, usual)),
        cases=_CASES,
        has_files_for_paper=has_files_for_paper(study.root),
        settings_text=json.dumps(study.settings, indent=2, ensure_ascii=False),
        style=Markup().join(styles),
        script=explorer.SCRIPT,
        methods=methods,
        references=list(map(reference, cited_in(" ".join(methods)))),
    )


def _own(name: str, usual: dict[str, Any], **values: object) -> Markup:
    return Markup(render(package_text("foveal.findings", name), _TABLES, **usual, **values))


def _main_figure(
    study: StoredStudy, question: str, own: Answers, figure: PageFigures
) -> tuple[str, str]:
    """Return its source and its caption, from the first kind of evidence that has one."""
    for kind in (kind for kind in KINDS if kind.question == question):
        if named := kind.main_figure(study, own.model, own.dataset):
            return figure(named[0], own.model, own.dataset), named[1]
    return "", ""


def _sections(study: StoredStudy, standings: Standings, usual: dict[str, Any]) -> Iterator[Section]:
    def files(*tables: Table) -> list[str]:
        return [str(table) for table in tables if (study.root / "tables" / str(table)).exists()]

    about = "assumptions", "Assumptions", "What Foveal guessed or chose.", ""
    yield Section(*about, _own("assumptions.html", usual), files(ASSUMPTIONS))
    if compared := PageTables()(standings.views(), synthetic=study.settings["synthetic"]):
        about = "comparison", "Which is better?", "The test behind the summary.", "accuracy"
        yield Section(*about, compared, [])
    if shown := study.tested(RANKING)[:MOST_SHOWN]:
        about = "ranking", "Advice on each method", "Which to use or avoid, and why.", "method"
        rankings = {pair: ranking_views(Facts(study, *pair)) for pair in shown}
        yield Section(*about, _own("ranking.html", usual, rankings=rankings), files(RANKING))
    for kind in KINDS:
        about = kind.name, kind.title, kind.purpose, kind.question
        yield Section(*about, _evidence(study, kind, usual), files(*kind.tables))


def _evidence(study: StoredStudy, kind: Evidence, usual: dict[str, Any]) -> Markup:
    if not any(kind.ran_for(study, model["name"]) for model in study.settings["models"]):
        return Markup()
    values = usual | {"shown": kind.subjects(study)[:MOST_SHOWN]}
    values |= {"views": partial(kind.views, study), "study_views": list(kind.study_views(study))}
    return Markup(render(kind.template(), kind.tables, **values | kind.template_values(study)))
