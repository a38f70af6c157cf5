"""All checks together."""

from collections.abc import Collection, Iterator

import pandas as pd

from foveal.data.checks.confounds import confound_notes
from foveal.data.checks.copies import copies_table, copy_notes, header_notes, patient_notes
from foveal.data.checks.survey import Survey
from foveal.data.cohort import Cohort, Note
from foveal.data.formats.base import B_SCAN
from foveal.errors import counted

_ABOUT_IMAGES = {
    "white_border": ("have white borders", "preprocessing.remove_white_borders blackens those."),
    "among_scans": (
        "are among B-scans, though the DICOM header names another kind of picture",
        "If the model should see only B-scans, remove them from the manifest or the folder.",
    ),
}
_FLAWED = "Open them: remove those that show no retina, and save the others as 8-bit PNG."
_ASSUMED = "Compare the contact sheet of `foveal check` with your viewer."
_FILLED = (
    "A run looks for it there, and tests the automatic masks together with yours. To test yours "
    "alone, leave the structure out of anatomy.find."
)


def examine(
    cohort: Cohort, survey: Survey, *, keeps_borders: bool, filled: Collection[str] | None = None
) -> tuple[pd.DataFrame, list[Note]]:
    """Return the table of duplicates, and all warnings.

    `filled` are the structures whose missing masks a run looks for. With None, it looks for no
    mask and no eye's side.
    """
    copies = copies_table(cohort, survey)
    bordered = survey.images.white_border & keeps_borders
    notes = [
        *patient_notes(cohort, finds_sides=filled is not None),
        *header_notes(cohort, survey.images),
        *copy_notes(copies),
        *confound_notes(survey.images),
        *_image_notes(survey.images.assign(white_border=bordered)),
        *_mask_notes(cohort.images, survey.masks, filled or ()),
    ]
    return copies, notes


def _image_notes(images: pd.DataFrame) -> Iterator[Note]:
    for dataset, own in images.groupby("dataset"):
        own = own.assign(among_scans=~own.kind.isin(["", B_SCAN]) & (own.kind == B_SCAN).any())
        found = [
            *((some, flaw, _FLAWED) for flaw, some in own.groupby("flaw") if flaw),
            *((own[own[column]], *words) for column, words in _ABOUT_IMAGES.items()),
            *((some, state, _ASSUMED) for state, some in own.explode("assumed").groupby("assumed")),
        ]
        for some, state, remedy in found:
            for text in counted(list(some.image), f"of {len(own)} images {state}"):
                yield dataset, f"{text} {remedy}"


def _mask_notes(
    images: pd.DataFrame, masks: pd.DataFrame, filled: Collection[str]
) -> Iterator[Note]:
    left_out = "They are left out of that structure's tests."
    named = masks.join(images[["dataset", "image"]], on="row")
    for (dataset, structure), own in named.groupby(["dataset", "structure"]):
        everyone = images[images.dataset == dataset]
        lacking = everyone.image[[structure not in names.split("+") for names in everyone.masks]]
        for names, state, remedy in (
            (lacking, "no", _FILLED if structure in filled else left_out),
            (own.image[own["empty"]], "an empty", f"These masks mark no pixel. {left_out}"),
            (own.image[own.full], "a wholly filled", "On those, every map scores the same."),
        ):
            for text in counted(
                list(names), f"of {len(everyone)} images have {state} {structure} mask"
            ):
                yield dataset, f"{text} {remedy}"
