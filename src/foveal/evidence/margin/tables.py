"""The settings and tables of the margin test."""

from pydantic import PositiveInt

from foveal.evidence.cost import PASSES
from foveal.evidence.means import MIN_PATIENTS, UNBEATEN
from foveal.options import Options
from foveal.stats.significance import ALPHA
from foveal.store.columns import flag, integer, number, optional, p_values, text, with_interval
from foveal.store.common_columns import (
    DATASET,
    FOLD,
    KIND,
    METHOD,
    MODEL,
    N_PATIENTS,
    ROW,
    TESTED_IMAGE,
)
from foveal.store.tables import Table

#: The shares of a map's top pixels that are kept, and removed.
SHARES = (0.05, 0.15)
#: A lead in log-odds that is too small to matter.
SMALL_LEAD = 0.1


class MarginSettings(Options):
    #: The most patients of each data set. One image of each is tested.
    patients: PositiveInt = 200


_MARGIN = number("margin", "log-odds", "With only the top pixels, less without them")
MARGIN_COLUMNS = (
    *(MODEL, DATASET, METHOD, KIND, *with_interval(_MARGIN), N_PATIENTS),
    UNBEATEN,
)
PATIENTS_NEEDED = integer(
    "patients_needed", "patients", "How many would confirm its leads at 80% power, if any would"
)
_DIFFERENCE = with_interval(
    number("difference", "log-odds", "The method's margin less the other's")
)
_STOPPED = flag("stopped", "It ended early, as more patients would hardly change the best method")
MEASURED = Table("margins", "image and method", FOLD, ROW, METHOD, _MARGIN, PASSES)
MARGIN = Table(
    "margin",
    "model, data set and method",
    *MARGIN_COLUMNS,
    *p_values(
        "p",
        "The largest of four one-sided paired t-tests against the controls, allowing for rounds",
    ),
    flag("faithful", f"`p_holm` is under {ALPHA}, on {MIN_PATIENTS} patients or more"),
    PATIENTS_NEEDED,
    *optional(_STOPPED),
)
MARGIN_CONTROLS = Table(
    "margin_controls",
    "method and control",
    *(MODEL, DATASET, METHOD, text("control", "The control"), *_DIFFERENCE),
    *p_values("p", "A one-sided paired t-test, allowing for rounds"),
    *optional(N_PATIENTS),
)
MARGIN_PAIRS = Table(
    "margin_pairs",
    "pair of methods",
    *(MODEL, DATASET, METHOD, text("other", "The other method"), *_DIFFERENCE),
    *optional(N_PATIENTS, _STOPPED),
)
MARGIN_IMAGES = Table(
    "margin_images", "image and method", *TESTED_IMAGE, METHOD, _MARGIN, *optional(PASSES)
)
