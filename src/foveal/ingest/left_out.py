"""Which images of a data set have no place in a study, because of their label."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from foveal import how_to
from foveal.data.records import Record
from foveal.errors import counted
from foveal.ingest.listing import Listing
from foveal.spelling import spelling_key, usual_spellings
from foveal.tasks.classes import is_healthy
from foveal.tasks.labels import SPREADSHEET_ERRORS, is_no_label, label_named
from foveal.tasks.numbers import is_number


def kept_records(
    listing: Listing, leave_out: Sequence[str] | None, owner: str, classes: Collection[str]
) -> list[Record]:
    """Drop the records of the classes to leave out, and those whose label is missing.

    The listing's notes count both. `classes` are the names that the user's settings give to classes
    or grades. Those are labels, even if they look like `NA`.
    """
    spelling = usual_spellings(record.label for record in listing.records)
    labels = [spelling[record.label] for record in listing.records]
    counts, skipped = Counter(labels), set() if listing.no_labels else {""}
    for name in listing.leave_out if leave_out is None else leave_out:
        skipped.add(label := label_named(name, sorted(counts), "leave_out", owner))
        listing.notes.append(
            f"{counts[label]} images of '{name}' are left out, because leave_out lists that class."
        )
    used = set(counts) - skipped - {""}
    missing = _missing(used, classes)
    if missing and missing == used:
        listing.no_labels = f"{owner} has no labels, only '{min(missing)}'. Fill them in."
        pairs = zip(listing.records, labels, strict=True)
        return [replace(record, label="") for record, label in pairs if label in missing]
    for name in sorted(missing):
        if _may_mean_healthy(name, used - missing):
            listing.problems.append(
                f"{owner}: the label '{name}' could mean a missing label, or an eye without the "
                f"disease. If it is missing, {how_to.leave_out_label()}. Otherwise write a name "
                "such as 'normal' in its place."
            )
        else:
            own = [r.image for r, n in zip(listing.records, labels, strict=True) if n == name]
            listing.notes += counted(own, f"images have '{name}' for a label, and are left out")
    skipped |= missing
    return [r for r, label in zip(listing.records, labels, strict=True) if label not in skipped]


def _missing(labels: set[str], classes: Collection[str]) -> set[str]:
    """Return the labels that stand for a missing one.

    A failed formula may hide a label, so the check of the classes stops at it.
    """
    meant = {*map(spelling_key, classes), *SPREADSHEET_ERRORS}
    if "+" in map(spelling_key, labels):
        meant.add("-")
    return {label for label in labels if is_no_label(label) and spelling_key(label) not in meant}


def _may_mean_healthy(name: str, others: set[str]) -> bool:
    """Return whether it is the only other answer, or a dash among diagnoses."""
    if len(others) == 1:
        return True
    is_dash = set(spelling_key(name)) == {"-"}
    has_healthy = any(is_healthy(other) or spelling_key(other) == "none" for other in others)
    return is_dash and not (has_healthy or any(map(is_number, others)))
