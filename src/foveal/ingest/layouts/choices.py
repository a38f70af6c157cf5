"""Take the label that the user chose, where a public data set offers several."""

from dataclasses import replace
from pathlib import Path

from foveal.data.manifest.label_columns import FINDING, LabelColumns
from foveal.data.records import Record
from foveal.data.tables import column_name
from foveal.errors import collecting, counted
from foveal.ingest.listing import Choice, Listing
from foveal.tasks import Multilabel


def with_choice(listing: Listing, root: Path, label: str, kind: str) -> Listing | None:
    """Label the records as chosen.

    Return None if `label` is none of the choices. A `kind` that only one has is enough.
    """
    wanted = column_name(label)
    if label:
        fitting = [c for c in listing.choices if wanted in (c.name, column_name(c.heading))]
    else:
        fitting = [choice for choice in listing.choices if choice.kind == kind]
    if len(fitting) != 1:
        lines = [f"  --label {c.name}: {c.meaning}" for c in listing.choices if c.meaning]
        listing.no_labels = "\n".join([f"{root} has several possible labels. Choose one:", *lines])
        return None if label else listing
    listing.chosen = chosen = fitting[0]
    records, listing.records = listing.records, []
    for record in records:
        with collecting(listing.problems, f"{record.origin}: "):
            listing.records.append(_labeled(record, chosen))
    if FINDING + chosen.name in records[0].columns:
        listing.finding = chosen.name
    listing.matched.append(f"Label: {chosen.meaning or chosen.name}")
    empty = [record.image for record in listing.records if not record.label]
    listing.notes += counted(empty, f"images have no {chosen.name}, and are left out")
    listing.records = [record for record in listing.records if record.label]
    return listing


def _labeled(record: Record, chosen: Choice) -> Record:
    cells = record.columns
    findings = tuple(column for column in cells if column.startswith(FINDING))
    if chosen.kind == Multilabel.kind:
        columns = LabelColumns(findings=findings)
    elif chosen.name in cells:
        columns = LabelColumns(chosen.name)
    else:
        columns = LabelColumns(FINDING + chosen.name)
    label, flags = columns.read(cells)
    return replace(record, label=label, findings=flags, columns=columns.others(cells))
