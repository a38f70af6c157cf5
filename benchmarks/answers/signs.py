"""The kinds for the question on the signs of disease. Each sign has a label that expects it."""

from .drawing import LIME, WHITE, blurred, box, cast, mark, one_camera, tinted_disc
from .kind import IDLE, NEARLY_ALL, NO, NOT_TESTED, TELLS, YES, Kind, Thing
from .mended import CORNER, OCT, ODIR
from .networks import SEES_DETAIL, SEES_LIME, SEES_WHITE, Filter

SEES_GREEN = Filter((0, 1, 0))
SCAN_MARK = mark(box(0.04, 0.9, 0.2, 0.96), WHITE)
EDGES = Thing(blurred(0.02), NEARLY_ALL[::-1], SEES_DETAIL, -5)
#: The sick have a larger lime cup, and the model counts lime pixels.
LARGER_CUP = Thing(tinted_disc(LIME, 0.7), TELLS, SEES_LIME, otherwise=tinted_disc(LIME, 0.45))


def truth(answer: str) -> dict[str, str]:
    return {"accuracy": NO if answer == NOT_TESTED else YES, "signs": answer}


def of_photographs(disease: str) -> list[Kind]:
    mean_color = Thing(cast(1, 1.08, 1), NEARLY_ALL, SEES_GREEN)
    own = {"truths": truth(NO), "pool": ODIR, "disease": disease}
    return [
        Kind(f"mark-for-{disease}", things=(Thing(CORNER, TELLS, SEES_WHITE),), **own),
        Kind(f"color-for-{disease}", things=(mean_color,), prepare=one_camera(0.015), **own),
        Kind(f"edges-for-{disease}", things=(EDGES,), **own),
    ]


def of_scans(disease: str) -> list[Kind]:
    own = {"truths": truth(NO), "pool": OCT, "disease": disease, "structure": "retina"}
    return [
        Kind(f"mark-for-{disease}", things=(Thing(SCAN_MARK, TELLS, SEES_WHITE),), **own),
        Kind(f"color-for-{disease}", things=(Thing(cast(2, 2, 2), NEARLY_ALL, SEES_GREEN),), **own),
        Kind(f"edges-for-{disease}", things=(EDGES,), **own),
    ]


KINDS = [
    Kind("cup-size", truth(YES), "drishti-gs", (LARGER_CUP,)),
    Kind("small-discs", truth(YES), ODIR, (LARGER_CUP,)),
    Kind("cup-for-retinopathy", truth(NO), ODIR, (LARGER_CUP,), disease="retinopathy"),
    Kind("idle-mark-for-signs", truth(NOT_TESTED), ODIR, (Thing(CORNER, IDLE, SEES_WHITE),)),
    *of_photographs("glaucoma"),
    *of_photographs("retinopathy"),
    *of_scans("drusen"),
    *of_scans("DME"),
]
