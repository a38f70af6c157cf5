"""Write the analysis of a decision study into a folder."""

from functools import partial
from pathlib import Path

from foveal import __version__
from foveal.rating.decisions.analyze import analyze
from foveal.rating.decisions.report.figures import decision_figures
from foveal.rating.decisions.report.methods import design_sentences, statistics_sentences
from foveal.rating.decisions.report.page import report_page
from foveal.rating.decisions.report.views import main_views
from foveal.rating.decisions.settings import DecisionSettings
from foveal.rating.decisions.study import DecisionStudy
from foveal.rating.decisions.tables import TABLES
from foveal.rating.report.folder import analysis_folder
from foveal.rating.report.numbered import NAMED_READERS, MailedAnalysis
from foveal.report.figures import PageFigures, save_figures, write_captions
from foveal.report.submission import write_submission
from foveal.store.results import Results


def write_analysis(
    source: Path, out: Path, settings: DecisionSettings, *, show_names: bool = False
) -> Results:
    """Write the tables, and then the figures and the report from the tables as stored."""
    study = DecisionStudy.read(source, settings)
    found, synthetic = analyze(study), study.is_synthetic
    described = settings.model_dump(mode="json") | {"kind": "decisions", "synthetic": synthetic}
    results = Results(out, described, {"foveal": __version__})
    with analysis_folder(results, source) as folder:
        with folder.stage("tables", "") as draft:
            found.write([*TABLES, NAMED_READERS], draft)
        mailed = MailedAnalysis(results, show_names=show_names)
        with folder.stage("figures", "") as draft:
            save_figures(decision_figures(mailed), draft, synthetic=synthetic, for_print=True)
            write_captions(draft, partial(report_page, mailed))
        with folder.stage("submission", "") as draft:
            last = f"The decisions were analyzed with Foveal {__version__}."
            parts = design_sentences(mailed), [*statistics_sentences(mailed), last]
            paragraphs = [" ".join(part) for part in parts]
            write_submission(draft, paragraphs, main_views(mailed), synthetic=synthetic)
        folder.write_text("report.html", report_page(mailed, PageFigures(out / "figures")))
        mailed.key.save()
    return results
