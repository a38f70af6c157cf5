"""The settings and tables of the sanity tests."""

from typing import Literal

from foveal.options import Options
from foveal.store.columns import number, optional, text, with_interval
from foveal.store.common_columns import DATASET, KIND, METHOD, MODEL, N_IMAGES, N_PATIENTS, ROW
from foveal.store.tables import Table

RANDOM_NETWORKS = 3
#: Two maps are alike from this rank correlation on.
ALIKE = 0.5


class SanitySettings(Options):
    #: Whether to make the changes on which no advice rests. "auto" makes them with the curves.
    similarities: bool | Literal["auto"] = "auto"


CHANGES = {
    "randomized_head": ("Random head", "with random weights in the head"),
    "randomized_third": ("Top third", "with random weights in the last third of the layers"),
    "randomized_two_thirds": ("Two thirds", "with random weights in the last two thirds"),
    "randomized_all": ("All random", "with all weights random: the mean of three networks"),
    "other_class": ("Other class", "for the likeliest other class"),
    "flip": ("Flipped", "for the flipped image"),
    "noise": ("With noise", "for the image with noise"),
}
SIMILARITY_COLUMNS = tuple(
    number(name, "correlation", f"Similarity to the map {change}")
    for name, (_, change) in CHANGES.items()
)
SIMILARITIES = Table(
    "similarities", "probed image and method", ROW, METHOD, *optional(*SIMILARITY_COLUMNS)
)
SANITY = Table(
    "sanity",
    "model, data set, method and change",
    *(MODEL, DATASET, METHOD, KIND, text("measure", "The change, as in `faithfulness_images.csv`")),
    *(N_IMAGES, N_PATIENTS, *with_interval(number("value", "correlation", "The mean similarity"))),
)
