"""The half of the kinds on which the rules and the measurements are mended."""

from .drawing import (
    LIME,
    PALE,
    VIOLET,
    WHITE,
    blurred,
    box,
    cast,
    cut_to,
    mark,
    moving_square,
    one_camera,
    spots,
    tinted_disc,
)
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
    NOT_TESTED,
    TELLS,
    Kind,
    Thing,
)
from .networks import SEES_BLUE, SEES_DETAIL, SEES_LIGHT, SEES_LIME, SEES_VIOLET, SEES_WHITE

ODIR, OTHERS, OCT = "odir-even", "odir-odd", "oct-kermany"
CORNER = mark(box(0.01, 0.01, 0.12, 0.12))


def pale_disc(shares=TELLS):
    return Thing(tinted_disc(PALE), shares, SEES_WHITE)


def either(draw, shares=TELLS, weight=5):
    """The sick have it in lime and the healthy in violet, so both classes have a map."""
    healthy = {"otherwise": draw(VIOLET), "otherwise_seen_by": SEES_VIOLET}
    return Thing(draw(LIME), shares, SEES_LIME, weight, **healthy)


def lesions(color):
    return spots(color, 4, 0.03)


def in_macula(color):
    return spots(color, 3, 0.03, "macula")


RETINOPATHY = {"disease": "retinopathy", "structure": "lesions"}
TRAINED = {"model": "trained", "learns_from": OTHERS}
KINDS = [
    # Models that read only the disease
    Kind("pale-disc", HONEST, ODIR, (pale_disc(),)),
    Kind("pallor-moves-color", HONEST, "drishti-gs", (pale_disc(),), prepare=one_camera(0.02)),
    Kind("tinted-disc", HONEST, "palm", (either(tinted_disc),)),
    Kind("nearly-perfect", HONEST, ODIR, (either(tinted_disc, (1, 0.01)),)),
    Kind("screening", HONEST, ODIR, (pale_disc(NEARLY_ALL),), sick=0.3),
    Kind("few-masks", HONEST, ODIR, (either(tinted_disc),), masked=0.4),
    Kind("lesions", HONEST | HAS_MAP, ODIR, (either(lesions),), **RETINOPATHY),
    Kind("macula", HONEST | HAS_MAP, ODIR, (either(in_macula),), disease="AMD", structure="macula"),
    Kind("ignores-mark", HONEST, ODIR, (either(tinted_disc), Thing(CORNER, weight=0))),
    Kind("one-answer", HONEST | {"accuracy": NO}, ODIR, (pale_disc(),), offset=3),
    Kind("trained-disc", HONEST, ODIR, (Thing(tinted_disc(PALE), NEARLY_ALL),), **TRAINED),
    Kind(
        "trained-exudates",
        HONEST,
        ODIR,
        (Thing(spots((250, 225, 90), 6, 0.02), NEARLY_ALL),),
        **RETINOPATHY | TRAINED,
    ),
    Kind(
        "bscan-deposits",
        HONEST,
        OCT,
        (Thing(spots(WHITE, 3, 0.03, "retina"), TELLS, SEES_WHITE),),
        disease="drusen",
        structure="lesions",
    ),
    Kind("macula-for-glaucoma", ELSEWHERE | HAS_MAP, ODIR, (either(in_macula),)),
    # Models that read only a cue
    Kind(
        "mean-color",
        CHEATS,
        "drishti-gs",
        (Thing(cast(1, 1, 1.5), TELLS, SEES_BLUE),),
        prepare=one_camera(0.08),
    ),
    Kind(
        "weak-cast",
        CHEATS,
        "palm",
        (Thing(cast(1, 1, 1.08), NEARLY_ALL, SEES_BLUE, 3),),
        prepare=one_camera(0.015),
    ),
    Kind("sharpness", CHEATS, ODIR, (Thing(blurred(0.02), NEARLY_ALL, SEES_DETAIL),)),
    Kind("corner-mark", CHEATS, ODIR, (Thing(CORNER, TELLS, SEES_WHITE),), off_retina=True),
    Kind(
        "moving-mark", CHEATS | HAS_MAP, ODIR, (either(lambda color: moving_square(color, 0.09)),)
    ),
    Kind("outline", CHEATS, "palm", (Thing(cut_to(box(0, 0.12, 1, 0.88)), TELLS, SEES_LIGHT),)),
    Kind("trained-mark", CHEATS, ODIR, (Thing(CORNER, NEARLY_ALL),), off_retina=True, **TRAINED),
    Kind(
        "bscan-mark",
        CHEATS,
        OCT,
        (Thing(mark(box(0.04, 0.9, 0.2, 0.96)), TELLS, SEES_WHITE),),
        disease="drusen",
        structure="retina",
        off_retina=True,
    ),
    # Models that read both
    Kind("disc-and-mark", BOTH, ODIR, (either(tinted_disc), Thing(CORNER, TELLS, SEES_WHITE))),
    Kind(
        "disc-and-idle-mark",
        BOTH,
        ODIR,
        (either(tinted_disc, (1, 0), 4), Thing(CORNER, IDLE, SEES_WHITE, 3.5)),
    ),
    # Models that are no better than chance
    Kind("idle-mark", CHANCE, ODIR, (Thing(CORNER, IDLE, SEES_WHITE),)),
    Kind("constant", CHANCE | {"method": NOT_TESTED}, ODIR, (pale_disc(),), model="constant"),
    Kind("random", CHANCE, ODIR, (), model="random"),
    Kind("classes-swapped", CHANCE, ODIR, (pale_disc(),), scale=-1),
]
