"""Find the headings of a page's tables that `terms.toml` does not know."""

from foveal.report.terms import is_known


def unknown_headings(page):
    without_small_print = (
        cell.contents[0] for cell in page.select("table:not(.models) > thead th")
    )
    return {heading for heading in without_small_print if not is_known(heading)}
