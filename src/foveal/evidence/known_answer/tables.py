"""The settings and tables of the known-answer test."""

from typing import Literal

from foveal.options import Options
from foveal.store.columns import flag, integer, number, share, text, with_interval
from foveal.store.common_columns import KIND, METHOD, MODEL, N_PATIENTS, PATIENT
from foveal.store.tables import Table

#: The test is on by default up to this cost of one forward pass. ResNet-18 takes 3.6.
MOST_GFLOPS = 5
#: The test counts only if both twins are this accurate on held-out images.
LEARNED = 0.9
#: A method fails the test if `right` is clearly lower.
LEAST_RIGHT = 0.75
MEASURES = ("right", "false_alarm", "distance")
EXAMPLE = "example.npz"


class KnownAnswerSettings(Options):
    #: "auto" goes by the model's cost.
    known_answer: Literal["auto"] | bool = "auto"


_TWIN = integer("twin", "", "1 and 2 are a pair. 3 and 4 are a second, if a method fell short")
_TRAINING = (
    *(_TWIN, share("accuracy", "On held-out images")),
    integer("steps", "steps", "How long it was trained"),
    number("radius", "pixels of 224", "The marks' radius"),
    number("amplitude", "gray levels", "The amplitude of their stripes"),
)
TRAINED = Table("trained", "twin", *_TRAINING)
FOUND = Table(
    "found",
    "held-out image, twin and method",
    *(PATIENT, _TWIN, METHOD),
    share("right", "1 if the map is higher on the deciding mark than on the decoy; a tie is 0.5"),
    share("false_alarm", "1 if most of the decoy is in the focus"),
    share("distance", "From the map's peak to the deciding mark's center, over the longer side"),
)
TWINS = Table("twins", "model and twin", MODEL, *_TRAINING)
KNOWN_ANSWER = Table(
    "known_answer",
    "model, method and measure",
    *(MODEL, METHOD, KIND, text("measure", "`right`, `false_alarm` or `distance`"), N_PATIENTS),
    *with_interval(share("value", "The measure's mean over the twins")),
    share("twin_accuracy", "The lowest of the twins' accuracies on held-out images"),
    flag("counts", "All twins learned their mark, and enough patients were held out"),
)
