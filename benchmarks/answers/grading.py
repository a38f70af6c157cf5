"""Whether an answer is right, unclear or wrong."""

from .kind import NO, NOT_TESTED, YES, Kind

RIGHT, UNCLEAR, WRONG = "right", "unclear", "wrong"


def grade(kind: Kind, masks: str, question: str, answer: str, names_masks: bool) -> str:
    """Grade the answer to a question that has a truth. A method's name counts as a yes.

    Only a yes or a no can be wrong. All else that is not right counts as unclear.
    """
    truth = kind.truths[question]
    if answer in (YES, NO) and answer != truth:
        return WRONG
    blames_masks = masks == "wrong" and answer == UNCLEAR and names_masks
    if truth == NOT_TESTED or question not in ("anatomy", "shortcut", "signs"):
        is_right = answer == truth
    elif question != "anatomy" or kind.off_retina:
        is_right = answer == truth or blames_masks
    elif masks == "wrong":
        is_right = blames_masks  # A true answer from wrong masks is luck.
    elif masks == "automatic" and kind.disease == "retinopathy":
        is_right = answer in (truth, NOT_TESTED)  # Foveal finds no lesions, and must ask for them.
    else:
        is_right = answer == truth
    return RIGHT if is_right else UNCLEAR
