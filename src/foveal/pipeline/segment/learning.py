"""`--learn`: learn a structure from the images that have its mask, and mark it in the others."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foveal.data.decoded import Decoded
from foveal.data.geometry import Geometry
from foveal.data.patient_ids import patient_key
from foveal.data.reading import read_all
from foveal.data.records import Record
from foveal.data.tables import column_name
from foveal.errors import FovealError, suggest
from foveal.pipeline.segment.masks import ImageMasks
from foveal.pipeline.stages.found import found_in, one_thread_each
from foveal.progress import Reporter
from foveal.segmentation.learn import learn_structure
from foveal.segmentation.mask_files import Mark, mark_of
from foveal.segmentation.names import standard_name
from foveal.stats.arrays import Array
from foveal.store.columns import share
from foveal.store.common_columns import IMAGE, PATIENT, STRUCTURE
from foveal.store.tables import Table

LEARNED = Table(
    "learned",
    "image that `--learn` learned from",
    *(STRUCTURE, IMAGE, PATIENT, share("dice", "By a network that never saw this patient")),
)


def structure_to_learn(named: str, records: Sequence[Record]) -> str:
    """Return the name that the structure has in the source."""
    name = column_name(named).removeprefix("mask_")
    known = sorted({structure for record in records for structure in record.masks})
    alike = [own for own in known if standard_name(own) == standard_name(name)]
    if not alike:
        hint = suggest(name, known) if known else f"List some in a manifest's column mask_{name}."
        raise FovealError(f"No image has a mask of '{name}' to learn from. {hint}")
    return name if name in alike else alike[0]


def learn_and_mark(name: str, images: Sequence[ImageMasks], reporter: Reporter) -> dict[int, str]:
    """Save the masks and the cross-validated Dice. Return the reasons for declining, by row."""
    drawn = [record for one in images if (record := _as_drawn(one, name))]

    def example(place: int) -> tuple[Array, Array, str]:
        return _example(drawn[place], name)

    examples = read_all(reporter, f"Reading the masks of the {name}", drawn, example)
    with reporter.task(f"Learning the {name}") as show:
        learned = learn_structure(name, examples, progress=show)
    units = "patients" if all(record.patient for record in drawn) else "patients or files"
    reporter.say(
        f"Learned the {name} from {len(drawn)} images of {learned.patients} {units}. "
        f"Cross-validated Dice, in {learned.folds} folds: {learned.mean_dice:.3f}."
    )
    rows = [
        {"structure": name, "image": record.image, "patient": record.unit, "dice": dice}
        for record, dice in zip(drawn, learned.dice, strict=True)
    ]
    LEARNED.replace(rows, images[0].folder.root / "learned" / name / str(LEARNED))
    others = [row for row, one in enumerate(images) if name not in one.given]

    def mark(place: int) -> str:
        own = images[others[place]]
        found = found_in(own.record, learned.mark)
        own.put(name, found.masks.get(name), Mark(float(found.certainty.get(name, 0)), True))
        return found.declined.get(name, "")

    records = [images[row].record for row in others]
    reasons = zip(others, read_all(reporter, f"Marking the {name}", records, mark), strict=True)
    with one_thread_each():
        return {row: reason for row, reason in reasons if reason}


def _as_drawn(image: ImageMasks, name: str) -> Record | None:
    """Return the record with a person's mask of the structure, if there is one."""
    record = image.record
    if name in image.given:
        return None if name in record.masks and mark_of(record.masks[name]) else record
    return replace(record, masks={name: image.path(name)}) if image.is_corrected(name) else None


def _example(record: Record, name: str) -> tuple[Array, Array, str]:
    """Return the picture, the pixels that the mask covers at least half, and the patient."""
    files = Decoded(record)
    picture = files.image()
    geometry = Geometry.fit(files.size, picture.size[::-1], letterbox=False)
    patient = patient_key(record.patient) if record.patient else record.unit
    return np.asarray(picture), files.joint_coverage([name], geometry) >= 0.5, patient
