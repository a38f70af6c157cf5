"""The settings, the limits and the tables of the shortcut tests."""

from pydantic import NonNegativeInt

from foveal.edits.swaps.appearance import Color, Lighting, Texture
from foveal.edits.swaps.framing import Outline, Position, Size
from foveal.edits.swaps.marks import SPOTS, Marks
from foveal.edits.swaps.regions import Background, Rest
from foveal.options import Options
from foveal.store.columns import flag, integer, number, optional, share, text, with_interval
from foveal.store.common_columns import (
    DATASET,
    FOLD,
    IMAGE,
    MASK_SOURCE,
    MODEL,
    N_IMAGES,
    N_PATIENTS,
    PATIENT,
    ROW,
)
from foveal.store.tables import Table

#: A smaller reliance does not matter, and a cue with a smaller AUROC is none.
LEAST_RELIANCE, LEAST_AUROC = 0.2, 0.65
#: As shares of the gap between the classes' scores: a smaller reliance does not matter either,
#: one under the second is small, and one above the third is much for a part that may be disease.
LEAST_OF_GAP, SMALL_OF_GAP, MUCH_OF_GAP = 0.05, 0.15, 0.2
#: A larger sway is much. A swap on the retina disturbs the disease too, so it is allowed more.
MUCH_SWAY, MUCH_SWAY_ON_RETINA = 0.2, 0.4
#: So many large moves convict a foreign cue, however rare it is.
LARGE_MOVES = 3
#: The patients that a class needs, and that all other classes need, for an interval.
LEAST_ON_A_SIDE = 5
BACKGROUND, SIZE, MARKS, PLACE, REST = Background.name, Size.name, Marks.name, "place", Rest.name
COLOR, LIGHTING, TEXTURE = Color.name, Lighting.name, Texture.name
OUTLINE, POSITION = Outline.name, Position.name
#: These may hold disease that has no mask.
VAGUE = REST, SPOTS
#: The two ways to test a cue.
SWAP, LEVELS = "swap", "levels"


class ShortcutSettings(Options):
    #: The most images of each data set whose cues are swapped. 0 turns the shortcut tests off.
    swaps: NonNegativeInt = 120


CUE = text("cue", "A swapped cue, such as `background`, `color` or `place-2`, or a column's name")
PREDICTS = (
    share("predicts_label", "The AUROC of the cue alone. Of several classes, the largest"),
    share("predicts_low", "Lower end of its 95% interval"),
    share("predicts_high", "Its upper end"),
)
_FOREIGN = optional(
    flag("foreign", "Swapping the cue changes no part of the eye"),
    flag("sign", "The cue is also a sign of a class's disease, as haze is of a cataract"),
)
_PLACE = (
    text("box", "A place's left, top, right and bottom, in shares of the model's input"),
    flag("fixed", "A place shows a pattern that stays at the same pixels while the anatomy moves"),
    share("outside", "How much of a place lies outside the valid area"),
    share("focus", "In the class where it is most, the share of patients whose focus is there"),
    text("structure", "The outlined structure that usually lies at a place"),
    *optional(MASK_SOURCE),
)
_SCORES = (
    number("own", "log-odds", "Of the image's own class, with nothing swapped"),
    number("with_same", "log-odds", "The same with the cue of a patient of that class"),
    number("with_other", "log-odds", "The same with the cue of a patient of another class"),
    *optional(
        number(
            "gap", "log-odds", "That class's score for the first donor's image, less the other's"
        )
    ),
)
CUES = Table(
    "cues", "data set and cue that can be swapped", DATASET, CUE, *PREDICTS, *_PLACE, *_FOREIGN
)
SWAPPED = Table(
    "swapped",
    "image and cue",
    *(DATASET, FOLD, ROW, CUE, text("side", "The image's class, or its half of the labels")),
    *(integer(name, "", f"The row of the donor of the {name} class") for name in ("same", "other")),
    *_SCORES,
)
SHORTCUTS = Table(
    "shortcuts",
    "model, data set and cue",
    *(MODEL, DATASET, CUE, *PREDICTS),
    *with_interval(
        number(
            "reliance",
            "log-odds",
            "The score of an image's own class with the cue of that class, less that with the cue "
            "of another. For a column it is observed between its groups, and nothing is swapped",
        )
    ),
    *optional(
        number("gap", "log-odds", "The difference in score between the classes' whole images"),
        share("sway", "How far two donors' cues move the score, over how far their images differ"),
        share("sway_low", "Lower end of its 95% interval"),
        share("sway_high", "Its upper end"),
        integer("n_large", "images", "Whose two swaps differ more than two donors do on average"),
    ),
    text("verdict", "`used`, `sways`, `not-used`, `no-cue` or `undetermined`"),
    *(text("test", "`swap`, or `levels` for a column"), N_IMAGES, N_PATIENTS),
    number("shift", "log-odds", "How far a swap moves the score on average, in either direction"),
    share("right_with_same", "How often the own class wins, with the cue of that class"),
    share("right_with_other", "The same with the cue of another class"),
    share("auroc_pooled", "For a column, the model's AUROC over all images"),
    share("auroc_within", "The same, comparing only images of one group"),
    share("gap_low", "Lower end of the 95% interval of `auroc_pooled` less `auroc_within`"),
    *(share("gap_high", "Its upper end"), *_PLACE, *_FOREIGN),
    flag("suspect", "The verdict is `undetermined`, but the model's score clearly follows the cue"),
    *optional(integer("patients_needed", "patients", "About how many would settle the verdict")),
    text("remedy", "Lines for the study file. They cover all of the model's shortcuts"),
)
SHORTCUT_SWAPS = Table(
    "shortcut_swaps",
    "swapped image and cue",
    *(MODEL, DATASET, FOLD, IMAGE, PATIENT, CUE, SWAPPED.columns["side"]),
    text("same_patient", "The donor of the same class"),
    *(text("other_patient", "The donor of another class"), *_SCORES),
)


def box_in(cell: str) -> tuple[float, ...]:
    """Return a place's left, top, right and bottom, or nothing for another cue."""
    return tuple(map(float, cell.split()))


def is_place(cue: str) -> bool:
    return cue.partition("-")[0] == PLACE
