"""Write the analysis of a reader study, or the plan for one, into a folder."""

from functools import partial
from pathlib import Path

import pandas as pd

from foveal import __version__
from foveal.rating.analysis.analyze import TABLES, analyze
from foveal.rating.analysis.long_table import read_ratings
from foveal.rating.analysis.settings import Settings
from foveal.rating.power import POWER, Assumptions, smallest_design
from foveal.rating.report import views
from foveal.rating.report.conclusions import conclusions
from foveal.rating.report.figures import power_figures, rating_figures
from foveal.rating.report.folder import analysis_folder
from foveal.rating.report.numbered import MailedAnalysis
from foveal.rating.report.submission import write_for_submission
from foveal.report.figures import PageFigures, save_figures, write_captions
from foveal.report.html import package_text, render
from foveal.store.described import describe_columns
from foveal.store.folder import claim
from foveal.store.results import Results

_VERSIONS = {"foveal": __version__}


def write_analysis(
    source: Path, out: Path, settings: Settings, *, show_names: bool = False
) -> Results:
    """Write the tables, and then the figures and the report from the tables as stored."""
    ratings = read_ratings(source, settings.scale)
    tables = analyze(ratings, settings)
    described = settings.model_dump(mode="json") | {"synthetic": bool(ratings.synthetic.any())}
    described["from_foveal"] = bool(ratings.from_foveal.all())
    described["scale_is_known"] = described["from_foveal"] or "scale" in settings.model_fields_set
    scored = ratings.form[ratings.rating.notna() & ~ratings.repeat]
    described["forms_without_scores"] = sorted(set(ratings.form) - set(scored))
    results = Results(out, described, _VERSIONS)
    with analysis_folder(results, source) as folder:
        with folder.stage("tables", "") as draft:
            for table, rows in tables.items():
                table.write(rows, draft)
        mailed = MailedAnalysis(results, show_names=show_names)
        with folder.stage("figures", "") as draft:
            save_figures(
                rating_figures(mailed), draft, synthetic=described["synthetic"], for_print=True
            )
            write_captions(draft, partial(_page, mailed))
        with folder.stage("submission", "") as draft:
            write_for_submission(mailed, draft)
        folder.write_text("report.html", _page(mailed, PageFigures(out / "figures")))
        mailed.key.save()
    return results


def _page(results: Results, figure: PageFigures) -> str:
    return render(
        package_text("foveal.rating.report", "ratings.html"),
        TABLES,
        results=results,
        table=results.table,
        settings=results.settings,
        conclusions=conclusions(results),
        views=views,
        figure=figure,
    )


def write_power(
    assumed: Assumptions, table: pd.DataFrame, out: Path, *, synthetic: bool = False
) -> pd.Series | None:
    """Write the plan, and return the smallest design that reaches the goal, if any does."""
    with claim(out, "power") as folder:
        best = smallest_design(table, assumed.goal)
        with folder.stage("tables", "") as draft:
            POWER.write(table, draft)
        with folder.stage("figures", "") as draft:
            save_figures(power_figures(table, assumed.goal, best), draft, synthetic=synthetic)
        describe_columns(folder.root)
        folder.write_run({"complete": True, "settings": assumed, "versions": _VERSIONS})
    return best
