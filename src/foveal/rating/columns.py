"""The columns that several tables of a reader study share."""

from foveal.store.columns import integer, number, text

RATER = text("rater", "The rater's name or code")
GROUP = text("group", "The rater's professional group")
CASE = text("case", "The case's name. In Foveal's own reader studies, its image")
FORM = text("form", "The set of cases, such as `main`. In an analysis, `pooled` joins them all")
DIAGNOSIS = text("diagnosis", "The model's diagnosis of the case")
SCORE = (
    integer("rating", "points", "The score. Empty if there is none"),
    integer("cannot_assess", "0 or 1", "Whether the rater answered 'cannot assess'"),
)
N_RATERS = integer("n_raters", "raters", "How many raters")
N_AND_MEAN = integer("n", "scores", "How many scores"), number("mean", "points", "Their mean")
CHI_SQUARE = number("statistic", "", "Friedman's chi-square, corrected for ties")
NOTE = text("note", "Why a value is empty, or what limits it")
SKETCH = text(
    "map_sketch",
    "A code by which a run recognizes the map that was shown. Empty if no results folder gave it",
)
