"""How firm is the order of the methods?"""

from collections.abc import Iterator
from functools import partial
from itertools import compress

import numpy as np

from foveal.rating.analysis.differences import DIFFERENCE, REAL_METHOD, with_difference
from foveal.rating.analysis.form import Form, standings
from foveal.rating.analysis.settings import Settings
from foveal.rating.columns import FORM, NOTE, RATER
from foveal.rating.rows import Cells
from foveal.stats.arrays import Array
from foveal.stats.bootstrap import resampled_counts
from foveal.stats.reader_case import LEAST
from foveal.stats.undefined import Undefined
from foveal.store.columns import share, text
from foveal.store.tables import Table

RANKING = Table(
    "ranking",
    "form and method",
    *(FORM, REAL_METHOD),
    share("chance_first", "Resamples of raters and cases in which it is first"),
    *(share("chance_top", "Those in which it is among the best `--top`"), NOTE),
)
LEAVE_ONE_OUT = Table(
    "leave_one_out",
    "form and rater left out",
    *(FORM, RATER, text("best", "The method or methods that lead without this rater")),
    *(*DIFFERENCE, NOTE),
)


def rank_chances(form: Form, settings: Settings) -> Iterator[Cells]:
    """Resample raters and cases, and yield how often each method ranks first or in the top."""
    few = min(form.by_patient(form.scores).shape[1:]) < LEAST
    note = "With so few raters or cases, resampling understates the doubt." if few else ""
    try:
        form.check_comparable()
        shares = _resampled_chances(form, settings)
    except Undefined as reason:
        shares, note = np.full((2, len(form.methods)), np.nan), str(reason)
    for method, at_first, at_top in zip(form.methods, *shares, strict=True):
        yield {"method": method, "chance_first": at_first, "chance_top": at_top, "note": note}


def _resampled_chances(form: Form, settings: Settings) -> Array:
    rng, first, top = np.random.default_rng(settings.seed), list[Array](), list[Array]()
    counts = form.by_patient(form.scores).shape[1:]
    for size in np.diff([*range(0, settings.draws, 500), settings.draws]):
        raters, cases = (resampled_counts(rng, size, count) for count in counts)
        if form.patients is not None:  # a patient is drawn with all their cases
            cases = cases[:, form.patients]
        means = standings(form.scores, partial(_resampled_total, raters, cases))
        ahead, tied = (
            compare(means[:, None], means[..., None]).sum(axis=2)
            for compare in (np.greater, np.equal)
        )
        for places, chances in ((1, first), (settings.top, top)):  # tied methods share a place
            chances.append(((places - ahead) / tied).clip(0, 1))
    return np.array([np.concatenate(chances).mean(axis=0) for chances in (first, top)])


def _resampled_total(raters: Array, cases: Array, table: Array) -> Array:
    return ((raters @ table) * cases).sum(axis=1)


def leave_one_out(form: Form) -> Iterator[Cells]:
    """Yield, without each rater, the best method and the test of the two that are best with all."""
    means = standings(form.scores, lambda table: table.sum() - table.sum(axis=1))
    table = form.scores[0] - form.scores[1]
    for rater in np.argsort(form.raters):
        row = {"rater": form.raters[rater], "best": ""}
        row |= {"method_a": form.methods[0], "method_b": form.methods[1]}
        try:
            form.check_comparable(without_rater=rater)
            row["best"] = "; ".join(compress(form.methods, means[rater] == means[rater].max()))
        except Undefined as reason:
            row["note"] = str(reason)
        yield with_difference(row, np.delete(table, rater, axis=0), form)
