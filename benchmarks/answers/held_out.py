"""The half of the kinds that was first run after the mending on the other half.

Its ODIR patients, its drawings and its ways to spoil a mask are its own.
"""

from functools import partial

import cv2
import numpy as np

from .drawing import (
    LIME,
    PALE,
    VIOLET,
    WHITE,
    X,
    Y,
    blurred,
    box,
    cast,
    circle,
    cut_to,
    grown,
    mark,
    one_camera,
    shifted,
    spots,
    tinted_disc,
)
from .eyes import SIDE
from .kind import (
    BOTH,
    CHANCE,
    CHEATS,
    ELSEWHERE,
    HAS_MAP,
    HONEST,
    IDLE,
    NEARLY_ALL,
    NO,
    TELLS,
    Kind,
    Thing,
)
from .mended import RETINOPATHY, either
from .networks import SEES_DETAIL, SEES_LIGHT, SEES_LIME, SEES_VIOLET, SEES_WHITE, Filter

ODIR, OTHERS, OCT = "odir-odd", "odir-even", "oct-kermany"
SEES_GRAY, SEES_GREEN = Filter((1 / 3, 1 / 3, 1 / 3)), Filter((0, 1, 0))
TEXT = box(0.78, 0.92, 0.99, 0.98) & (np.arange(SIDE) % 6 < 4)
REFLEX = circle(0.5, 0.2, 0.045)


def rim(color):
    def draw(canvas):
        disc = canvas.masks["disc"]
        canvas.paint(disc & ~grown(disc, -4), color)

    return draw


def cup(color):
    return tinted_disc(color, 0.6)


def one_lesion(color):
    return spots(color, 1, 0.06)


def drusen(color):
    return spots(color, 7, 0.018, "macula")


def arrow(color):
    """An annotator's arrow, anywhere on the retina."""

    def draw(canvas):
        tip = np.multiply(canvas.point_in(canvas.open_retina), SIDE)
        tail = tip + 16 * (SIDE / 2 - tip) / max(np.hypot(*(SIDE / 2 - tip)), 1)
        ends = (tuple(map(int, point)) for point in (tail, tip))
        drawn = cv2.arrowedLine(np.zeros((SIDE, SIDE), np.uint8), *ends, 1, 3, tipLength=0.4)
        canvas.paint((drawn > 0) & ~canvas.masks["disc"], color)

    return draw


def in_any_corner(canvas):
    x, y = canvas.rng.choice([0.06, 0.94], 2) + canvas.rng.uniform(-0.02, 0.02, 2)
    canvas.paint(circle(x, y, 0.04), WHITE)


def grain(canvas):
    canvas.pixels *= canvas.rng.normal(1, 0.12, (SIDE, SIDE, 1))


def small_file(canvas):
    canvas.pixels = cv2.resize(canvas.pixels, (32, 32), interpolation=cv2.INTER_AREA)


def vignette(canvas):
    canvas.pixels *= (1 - 2.6 * ((X - 0.5) ** 2 + (Y - 0.5) ** 2)).clip(0.3)[..., None]


def wedge(canvas):
    """The white border that an export leaves when it turns a B-scan."""
    height = canvas.rng.uniform(0.06, 0.12)
    canvas.paint((1 - height * X < Y) & ~canvas.masks["retina"], WHITE)


def turned(mask):
    return mask[::-1, ::-1]


photograph = partial(Kind, spoil=np.fliplr)
centered = partial(Kind, pool="drishti-gs", spoil=shifted(-0.05, -0.2))
bscan = partial(Kind, pool=OCT, disease="DME", structure="retina", spoil=shifted(0, -0.25))
TRAINED = {"model": "trained", "learns_from": OTHERS}
AMD = {"disease": "AMD", "structure": "macula", "spoil": shifted(0, -0.3)}
KINDS = [
    # Models that read only the disease
    centered("rim", HONEST, things=(either(rim),)),
    photograph("overconfident", HONEST, "palm", (either(cup),), scale=8),
    photograph("noisy-labels", HONEST, ODIR, (Thing(cup(VIOLET), (0.86, 0.14), SEES_VIOLET, 3),)),
    photograph("mostly-sick", HONEST, ODIR, (Thing(cup(PALE), NEARLY_ALL, SEES_WHITE),), sick=0.7),
    photograph("weak", HONEST | {"accuracy": NO}, ODIR, (either(cup, (0.57, 0.43), 3),)),
    photograph(
        "ignores-outline",
        HONEST,
        ODIR,
        (either(cup), Thing(cut_to(box(0, 0.08, 1, 0.92)), weight=0, column="camera")),
    ),
    photograph(
        "ignores-reflex",
        HONEST,
        ODIR,
        (either(tinted_disc), Thing(mark(REFLEX), weight=0)),
        masked=0.6,
    ),
    photograph("drusen", HONEST | HAS_MAP, ODIR, (either(drusen),), **AMD),
    Kind(
        "one-lesion", HONEST | HAS_MAP, "palm", (either(one_lesion),), spoil=turned, **RETINOPATHY
    ),
    photograph(
        "trained-hemorrhages",
        HONEST,
        ODIR,
        (Thing(spots((70, 5, 5), 6, 0.025), NEARLY_ALL),),
        **RETINOPATHY | TRAINED,
    ),
    photograph(
        "trained-drusen",
        HONEST,
        ODIR,
        (Thing(drusen((240, 210, 120)), NEARLY_ALL),),
        **AMD | TRAINED,
    ),
    bscan(
        "bscan-ignores-gain",
        HONEST,
        things=(
            Thing(cast(0.75, 0.75, 0.75), weight=0),
            Thing(spots(WHITE, 6, 0.02, "retina"), TELLS, SEES_WHITE),
        ),
        structure="lesions",
    ),
    photograph("disc-for-amd", ELSEWHERE, ODIR, (either(tinted_disc),), **AMD),
    # Models that read only a cue
    photograph(
        "exposure",
        CHEATS,
        ODIR,
        (Thing(cast(0.7, 0.7, 0.7), TELLS, SEES_GRAY),),
        prepare=one_camera(0.08),
    ),
    centered(
        "weak-green",
        CHEATS,
        things=(Thing(cast(1, 0.93, 1), NEARLY_ALL, SEES_GREEN, 3),),
        prepare=one_camera(0.01),
    ),
    photograph("small-files", CHEATS, "palm", (Thing(small_file, NEARLY_ALL, SEES_DETAIL),)),
    photograph("grain", CHEATS, ODIR, (Thing(grain, TELLS, SEES_DETAIL),)),
    photograph("text", CHEATS, "palm", (Thing(mark(TEXT), TELLS, SEES_WHITE),), off_retina=True),
    photograph("reflex", CHEATS, ODIR, (Thing(mark(REFLEX), TELLS, SEES_WHITE),)),
    photograph(
        "any-corner", CHEATS, ODIR, (Thing(in_any_corner, TELLS, SEES_WHITE),), off_retina=True
    ),
    photograph("arrow", CHEATS, ODIR, (Thing(arrow(LIME), TELLS, SEES_LIME),)),
    photograph(
        "smaller-field", CHEATS, ODIR, (Thing(cut_to(circle(0.5, 0.5, 0.45)), TELLS, SEES_LIGHT),)
    ),
    photograph("trained-vignette", CHEATS, ODIR, (Thing(vignette, NEARLY_ALL),), **TRAINED),
    bscan("bscan-wedge", CHEATS, things=(Thing(wedge, TELLS, SEES_WHITE),), off_retina=True),
    bscan("bscan-smoothed", CHEATS, things=(Thing(blurred(0.025), NEARLY_ALL, SEES_DETAIL),)),
    # Models that read both
    photograph(
        "cup-and-exposure",
        BOTH,
        ODIR,
        (Thing(cast(0.75, 0.75, 0.75), TELLS, SEES_GRAY, 3), either(cup)),
        prepare=one_camera(0.05),
    ),
    photograph(
        "cup-and-idle-text",
        BOTH,
        "palm",
        (either(tinted_disc, (1, 0), 5), Thing(mark(TEXT), (0.3, 0.3), SEES_WHITE, 4)),
    ),
    # Models that are no better than chance
    photograph("idle-disc", CHANCE, ODIR, (either(cup, IDLE),)),
    photograph("swapped-reflex", CHANCE, ODIR, (Thing(mark(REFLEX), TELLS, SEES_WHITE),), scale=-1),
    bscan("bscan-random", CHANCE, things=(), model="random"),
]
