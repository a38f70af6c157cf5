"""Give each frame of a volume a record, and group DICOM files by patient without naming any."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from foveal.data.formats import header_of
from foveal.data.records import Record, known_patient
from foveal.ingest.listing import Listing
from foveal.ingest.patients import filled, header_codes


def with_headers(listing: Listing) -> Listing:
    headers = {
        path: (file.eyes(), file.eye, known_patient(file.patient))
        for path in dict.fromkeys(record.path for record in listing.records)
        if (file := header_of(path))
    }
    said = [headers.get(record.path, ([""], "", "")) for record in listing.records]
    codes = header_codes(listing.records, [own for _, _, own in said])
    grouped, records, volumes = filled(listing.records, codes), [], set()
    for record, (eyes, eye, _) in zip(grouped, said, strict=True):
        eye = "".join(eyes[record.frame - 1 : record.frame]) if record.frame else eye
        if eye and record.eye not in ("", eye):
            listing.problems.append(
                f"{record.origin}: the eye is {record.eye}, but the header of {record.image} says "
                f"{eye}. Correct the eye in that row."
            )
            record = replace(record, label="")
        record = replace(record, eye=eye or record.eye)
        if len(eyes) == 1 or record.frame:
            records.append(record)
            continue
        volumes.add(record.path)
        records += [
            replace(record, image=f"{record.image}#{n}", frame=n, eye=side or record.eye)
            for n, side in enumerate(eyes, start=1)
        ]
    if used := {record.patient for record in grouped} & (set(codes) - {""}):
        listing.matched.append(f"Patients: {len(used)} ids in file headers, replaced by numbers")
    if volumes:
        listing.notes.append(
            "Every frame of a volume takes the volume's label, though a lesion may show in only "
            "a few. `foveal init` writes a manifest in which you can choose frames."
        )
    return replace(listing, records=_without_flat_masks(records, listing.problems))


def _without_flat_masks(records: list[Record], problems: list[str]) -> list[Record]:
    """Take single pictures away as masks of volumes, and report them.

    Nothing says to which of a volume's frames a single picture belongs.
    """
    uses = Counter(mask for r in records if r.frame for mask in set(r.masks.values()))
    flat = [mask for mask, count in uses.items() if count > 1 and _frames(mask) == 1]
    problems += [
        f"The mask {mask} is one picture, and its image has several frames. Put it in the row of "
        "its frame, in the manifest that `foveal init` writes."
        for mask in flat
    ]
    unplaced = set(flat)
    return [
        replace(r, masks={name: mask for name, mask in r.masks.items() if mask not in unplaced})
        for r in records
    ]


def _frames(path: Path) -> int:
    return file.frames if (file := header_of(path)) else 1
