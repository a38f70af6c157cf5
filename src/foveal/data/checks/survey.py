"""Open every image and mask once, and keep the little that the checks need."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from foveal.data.checks.likeness import near_copies, signature
from foveal.data.checks.looks import flaw
from foveal.data.cohort import Cohort, DatasetSettings
from foveal.data.decoded import Decoded
from foveal.data.geometry import Geometry
from foveal.data.images import read_heatmap
from foveal.data.images.borders import white_borders
from foveal.data.pixels import scale_problems, text_problems
from foveal.data.preprocessing import Preprocessing
from foveal.data.reading import read_all
from foveal.data.records import known_patient
from foveal.errors import collecting
from foveal.progress import Reporter
from foveal.stats.arrays import Array

_SIDE = 128
_IMAGE_FACTS = ["row", "width", "height", "flaw", "white_border"]
_IMAGE_FACTS += ["withheld", "span", "header_id", "kind", "assumed"]
_MASK_FACTS = ["row", "structure", "empty", "full", "stepped"]


@dataclass(frozen=True)
class Survey:
    #: The cohort's table with each image's facts. Images that cannot be read are missing.
    images: pd.DataFrame
    masks: pd.DataFrame
    #: The cohort's rows `a` and `b`, and their `correlation`.
    near_copies: pd.DataFrame
    problems: list[str]


@dataclass
class Seen:
    """What the checks keep of one record's files."""

    facts: list[tuple[object, ...]] = field(default_factory=list)
    masks: list[tuple[object, ...]] = field(default_factory=list)
    signatures: list[Array] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def take_survey(cohort: Cohort, reporter: Reporter, steps: Sequence[Preprocessing] = ()) -> Survey:
    def read(row: int) -> Seen:
        source = cohort.sources[row]
        return look(row, Decoded(cohort.records[row], source.mask_codes, steps), source)

    return survey_of(cohort, read_all(reporter, "Checking the data", cohort.records, read))


def survey_of(cohort: Cohort, looks: Iterable[Seen]) -> Survey:
    whole = Seen()
    for seen in looks:
        for name, found in vars(seen).items():
            getattr(whole, name).extend(found)
    facts = pd.DataFrame(whole.facts, columns=_IMAGE_FACTS).set_index("row")
    rows = facts.index
    pairs = [(rows[a], rows[b], r) for a, b, r in near_copies(np.array(whole.signatures))]
    images = cohort.images.join(facts, how="inner")
    masks = pd.DataFrame(whole.masks, columns=_MASK_FACTS)
    problems = [*whole.problems, *_problems_of_sets(images, masks)]
    return Survey(images, masks, pd.DataFrame(pairs, columns=["a", "b", "correlation"]), problems)


def _problems_of_sets(images: pd.DataFrame, masks: pd.DataFrame) -> Iterator[str]:
    """Report what shows only in all files of a data set, or is mended for all at once."""
    for dataset, own in images.groupby("dataset"):
        problems = text_problems(list(own.image[own.withheld]))
        problems += scale_problems({n: s for n, s in zip(own.image, own.span, strict=True) if s})
        drawn = masks[masks.row.isin(own.index) & ~masks["empty"].astype(bool)]
        problems += [
            f"The {structure} masks have a few gray levels. If gray is another structure, name "
            "the values of each, as in mask_codes = {disc = [128, 255], cup = [255]}. If gray is "
            "partly covered, set soft_masks = true. Both go under [[datasets]], or in foveal.audit "
            'into settings={"dataset": {...}}.'
            for structure, stepped in drawn.groupby("structure").stepped
            if stepped.mean() > 0.5
        ]
        yield from (f"{dataset}: {problem}" for problem in problems)


def look(row: int, files: Decoded, source: DatasetSettings) -> Seen:
    record, seen, geometry = files.record, Seen(problems=files.problems), None
    origin = f"{record.origin}: "
    with collecting(seen.problems, origin):
        file, image = files.file, files.image()
        geometry = Geometry.fit(files.size, _SIDE, letterbox=False)
        gray = image.convert("L").reduce(max(1, min(image.size) // _SIDE))
        bordered = white_borders(np.asarray(gray)).mean() > 0.01
        span = None if record.pixel_range else file.span
        said = source.withholds(file), span, known_patient(file.patient), file.kind
        seen.facts.append((row, *files.size, flaw(image), bordered, *said, sorted(file.assumed)))
        seen.signatures.append(signature(gray))
    for structure in [*sorted(record.masks), *([None] if record.valid_area else [])]:
        with collecting(seen.problems, origin):
            mask = files.mask(structure)
            coverage = files.placed(structure, geometry) if geometry else mask
            if structure:
                stepped = not source.soft_masks and _is_stepped(mask)
                seen.masks.append((row, structure, not coverage.any(), coverage.all(), stepped))
    seen.masks += [(row, structure, True, False, False) for structure in record.absent]
    for path in record.maps.values():
        with collecting(seen.problems, origin):
            read_heatmap(path)
    return seen


def _is_stepped(mask: Array) -> bool:
    """Return whether its few levels could be structures.

    Quarters are four raters, as in Drishti-GS.
    """
    if len(pd.unique(mask[::2, ::2].ravel())) == 3:
        return True
    levels = _levels_of_areas(mask)
    quarters = np.allclose(4 * levels, np.rint(4 * levels), atol=0.02)
    return len(levels) == 2 or (2 < len(levels) <= 15 and not quarters)


def _levels_of_areas(mask: Array) -> Array:
    """Return the gray levels above 0 that fill whole areas.

    Smoothed edges have none: there, a pixel differs from its neighbors.
    """
    own = mask[:-1, :-1]
    flat = (own > 0) & (own == mask[1:, :-1]) & (own == mask[:-1, 1:])
    levels, counts = np.unique(own[flat], return_counts=True)
    return levels[counts > 0.03 * np.count_nonzero(own)]
