"""The tables of an analysis of decisions."""

from foveal.rating.columns import N_RATERS, NOTE, RATER
from foveal.rating.decisions.measures import NAMES
from foveal.store.columns import (
    flag,
    integer,
    number,
    optional,
    p_value,
    p_values,
    share,
    text,
    with_interval,
)
from foveal.store.tables import Table

_ARM = text("arm", "What the readers were shown, such as `unaided`")
_MEASURE = text("measure", ", ".join(f"`{name}`" for name in NAMES))
_N_CASES = integer("n_cases", "cases", "How many different cases")
_F = number("statistic", "", "The F of the Obuchowski-Rockette test")
_DF = "Hillis's degrees of freedom of the error. `inf` where only the cases vary"

DECISION_STUDY = Table(
    "decision_study",
    "decision study",
    *(N_RATERS, _N_CASES, text("measure", "The measure on which the conclusions rest")),
    text("positive", "The class that was taken for the disease, if any"),
    text("design", "`sequential` or `crossed`, where the answers say so"),
    number("washout_days", "days", "The planned time between the sittings of a crossed design"),
    text("methods", "The heatmap methods that the readers saw, where the answers say so"),
    flag("synthetic", "Whether the answers are synthetic"),
    *optional(
        integer("n_patients", "patients", "How many. A case of an unknown patient counts as one"),
        text("left_out", "The readers and cases that are not in the results, or only in part"),
    ),
)
CONCLUSIONS = Table(
    "conclusions",
    "question that a decision study answers",
    text("question", "`advice`, `map`, `wrong-advice`, or `arms` where an arm's role is unknown"),
    text("answer", "`yes`, `no`, `unclear` or `not-tested`"),
    text("rule", "The rule that gave the answer, such as `not-shown`"),
    text("headline", "The answer in one plain sentence"),
    text("certainty", "The numbers, and how sure they are"),
    text("details", "Further evidence, with one point a line"),
    text("next_step", "What to do now"),
)
COMPARISONS = Table(
    "comparisons",
    "measure and pair of arms in a decision study",
    _MEASURE,
    text("arm_a", "The first arm. Where the roles are known, the one that shows more"),
    text("arm_b", "The second arm"),
    *with_interval(share("difference", "`value_a` less `value_b`. Its interval is not corrected")),
    *(_F, number("df", "", _DF), *p_values("p", "The test of these two arms alone")),
    *(share(f"value_{one}", f"The mean in `arm_{one}` of the readers compared") for one in "ab"),
    *(N_RATERS, _N_CASES),
    text("shared_cases", "Whether the two arms share `all`, `some` or `none` of their cases"),
    text("shared_raters", "The same of their readers. With `some`, only those are compared"),
    NOTE,
    empty_header="measure arm_a arm_b difference low high statistic df p",
)
OVERALL_TESTS = Table(
    "overall_tests",
    "measure in a decision study of three or more arms",
    *(_MEASURE, _F, integer("df", "", "One less than the arms"), number("df_error", "", _DF)),
    *(p_value("p", "The test that no arm differs"), N_RATERS, NOTE),
)
PERFORMANCE = Table(
    "performance",
    "measure and arm of a decision study",
    *(_MEASURE, _ARM),
    *with_interval(share("value", "The mean of the compared readers' own values")),
    *(N_RATERS, _N_CASES, NOTE),
)
RATER_PERFORMANCE = Table(
    "rater_performance",
    "measure, arm and reader of a decision study",
    *(_MEASURE, _ARM, RATER, share("value", "The reader's own value"), _N_CASES),
)
ARMS = Table(
    "arms",
    "arm of a decision study",
    *(_ARM, text("role", "`unaided`, `advice`, `advice-and-map`, or empty if it is unknown")),
    *(N_RATERS, _N_CASES, integer("n", "answers", "Rows with a decision or a score")),
    integer("n_cannot_assess", "answers", "Rows that say 'cannot assess'"),
    integer("n_missing", "answers", "Other pages that these readers were meant to answer"),
    share("prevalence", "The cases that have the positive class"),
    share("wrong_advice", "The cases on which the model's advice is wrong, shown or not"),
    number("confidence_right", "points", "The mean confidence in right decisions"),
    number("confidence_wrong", "points", "The same in wrong decisions"),
    number("seconds", "seconds", "The median time of an answer"),
    number("seconds_q1", "seconds", "Its lower quartile"),
    number("seconds_q3", "seconds", "Its upper quartile"),
)
SWITCHES = Table(
    "switches",
    "two arms with the same readers and cases, and right or wrong advice",
    *(text("before", "The arm that shows less"), text("after", "The arm that shows more")),
    text("advice", "`right` or `wrong`"),
    integer("n_disagreed", "answers", "Decisions in `before` that differ from the advice"),
    integer("n_switched", "answers", "Those of them that equal the advice in `after`"),
    share("switched", "`n_switched` of `n_disagreed`"),
    integer("n_agreed", "answers", "Decisions in `before` that equal the advice"),
    integer("n_left", "answers", "Those of them that differ from the advice in `after`"),
)
CONFIDENCE = Table(
    "confidence",
    "arm and level of confidence in a decision study",
    *(_ARM, number("lowest", "points", "The lowest confidence of the level")),
    number("highest", "points", "The highest. Over 11 different values are joined into 5 levels"),
    integer("n", "answers", "How many decisions"),
    share("accuracy", "The share of them that are right"),
)
REMARKS = Table(
    "remarks",
    "assumption or warning of a decision study",
    text("kind", "`assumption` or `warning`"),
    text("topic", "What it is about, such as `positive class`"),
    text("sentence", "The assumption or the warning"),
)
TABLES = [DECISION_STUDY, CONCLUSIONS, COMPARISONS, OVERALL_TESTS, PERFORMANCE]
TABLES += [RATER_PERFORMANCE, ARMS, SWITCHES, CONFIDENCE, REMARKS]
