"""The robustness test's setting and tables."""

from pydantic import NonNegativeInt

from foveal.evidence.editing import drawn_tables
from foveal.options import Options
from foveal.store.columns import number, p_values, share, text, with_interval
from foveal.store.common_columns import DATASET, MODEL, N_IMAGES, N_PATIENTS
from foveal.store.tables import Table

FRAGILE, HOLDS, UNDETERMINED = "fragile", "holds", "undetermined"


class RobustnessSettings(Options):
    #: Images of each data set that are made slightly worse. By default four times `sample`.
    robustness: NonNegativeInt | None = None


SCORES, NOT_DRAWN = drawn_tables("robustness")
ROBUSTNESS = Table(
    "robustness",
    "model, data set, edit and metric",
    *(MODEL, DATASET, text("edit", "The change to the pictures, such as `blur`")),
    text("metric", "Such as `auroc`. Without labels it is empty"),
    number("before", "the metric's", "The metric on the sample as it is"),
    number("after", "the metric's", "The metric on the changed sample"),
    *with_interval(number("change", "the metric's", "`after` less `before`")),
    *p_values("p", "A paired test over patients"),
    share("flipped", "The answers that change, or numbers that move by half their spread"),
    *(N_IMAGES, N_PATIENTS),
    text("verdict", f"The edit's, by both metrics: `{FRAGILE}`, `{HOLDS}` or `{UNDETERMINED}`"),
    text("picture", "One changed picture: its path in the results folder"),
    text("original", "The same picture as it is"),
)
