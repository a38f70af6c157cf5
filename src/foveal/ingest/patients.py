"""Give each image the patient that a column, its path or its header tells, or else ask."""

from collections.abc import Sequence
from dataclasses import replace

from foveal import how_to
from foveal.data.formats import header_of
from foveal.data.patient_ids import patient_id, patient_key
from foveal.data.records import Record, known_patient
from foveal.errors import collecting
from foveal.ingest.headings import FEWEST_IDS, joined_rows, patient_column
from foveal.ingest.listing import Listing
from foveal.ingest.path_ids import ids_with_eyes, kermany_ids, named_ids, possible_ids
from foveal.private import private

#: After `--column patient=`, it accepts the ids that Foveal suspects in the paths.
IN_PATHS = "paths"


def _in_a_column() -> str:
    return how_to.worded(
        "If so, put the ids in a column 'patient'. If not, add an empty column 'patient'.",
        in_python="If so, give the ids as patients. If not, give patients=[None] * len(images).",
    )


def by_option(heading: str) -> str:
    """Say how to answer a question about a folder's patients."""
    return (
        f'If so, run `foveal init` with --column patient="{heading}". If not, run it with '
        "--column patient= (and nothing after it)."
    )


def with_named_patients(listing: Listing, *, is_manifest: bool, in_paths: bool = False) -> Listing:
    """Give the records their patients.

    A sure source of ids is used, and a doubtful one becomes the listing's `patient_question`.

    With `in_paths`, the user has said that the doubtful ids in the paths are the patients'.
    """
    listing = replace(listing)
    _add_from_column(listing)
    if all(record.patient for record in listing.records):
        return listing
    _add(listing, named_ids(listing.records), "in the names of folders or files")
    _add_from_neighbors(listing)
    if is_manifest:
        _add_from_headers(listing)
    lacking = [place for place, record in enumerate(listing.records) if not record.patient]
    _add_from_file_names(listing, lacking, is_manifest)
    if in_paths or not (listing.patients_declared or listing.patient_question):
        _settle_doubtful_paths(listing, lacking, is_manifest, in_paths)
    return listing


def filled(records: Sequence[Record], ids: Sequence[str]) -> list[Record]:
    """Fill in the patients from these ids.

    A record without a patient takes that of another with the same id, or else the id itself.
    """
    pairs = list(zip(records, ids, strict=True))
    known = {patient_key(own): record.patient for record, own in pairs if own and record.patient}
    return [
        record
        if record.patient or not own
        else replace(record, patient=known.get(patient_key(own), own))
        for record, own in pairs
    ]


def header_codes(records: Sequence[Record], ids: Sequence[str]) -> list[str]:
    """Return numbers in place of the headers' ids, which must not be stored."""
    named = {own for record, own in zip(records, ids, strict=True) if record.patient}
    codes = {"": ""}
    for record, own in sorted(zip(records, ids, strict=True), key=lambda pair: pair[1] in named):
        codes.setdefault(own, f"{record.dataset}-patient-{len(codes):04}")
    return [codes[own] for own in ids]


def _add(listing: Listing, ids: Sequence[str], where: str) -> None:
    pairs = zip(listing.records, ids, strict=True)
    if new := {patient_key(own) for record, own in pairs if own and not record.patient}:
        listing.records = filled(listing.records, ids)
        listing.matched.append(f"Patients: {len(new)} ids {where}")


def _add_from_column(listing: Listing) -> None:
    records = listing.records
    headings = dict.fromkeys(heading for record in records for heading in record.columns)
    columns = {heading: [r.columns.get(heading, "") for r in records] for heading in headings}
    if listing.patients_declared or any(record.patient for record in records):
        columns["patient"] = [record.patient for record in records]
    own, doubtful = patient_column(columns)
    if doubtful:
        remedy = _in_a_column()
        if own == "patient":
            remedy = "If so, give those rows their id in 'patient'. If not, remove that column."
        elif own:
            remedy = f"If so, rename it to 'patient'. If not, rename '{own}' to 'patient'."
        listing.patient_question = (
            f"In {listing.layout}, rows that would count as several patients share a value in "
            f"'{doubtful}'. Does that column name the patient? {remedy}"
        )
    elif own not in ("", "patient"):
        listing.records = []
        for record in records:
            others = dict(record.columns)
            with collecting(listing.problems, f"{record.origin}: "):
                patient = patient_id(others.pop(own, ""))
                listing.records.append(replace(record, patient=patient, columns=others))
        listing.matched.append(f"Patients: the column '{own}'")
        listing.patients_declared = True


def _add_from_neighbors(listing: Listing) -> None:
    """Fill gaps from a part of the paths that stands for exactly the patients who are known."""
    for _, ids in possible_ids(listing.records):
        known = {(own, r.patient) for own, r in zip(ids, listing.records, strict=True) if r.patient}
        parts, patients = {own for own, _ in known}, {patient for _, patient in known}
        if FEWEST_IDS <= len(known) == len(parts) == len(patients):
            _add(listing, ids, "from paths that are each one patient's")


def _add_from_headers(listing: Listing) -> None:
    """Take the patients from the files' headers. One id for all files is an anonymizer's."""
    paths = {record.path for record in listing.records}
    said = {path: known_patient(file.patient) for path in paths if (file := header_of(path))}
    ids = [said.get(record.path, "") for record in listing.records]
    if len(set(ids) - {""}) > 1 and joined_rows(ids, [r.unit for r in listing.records]):
        _add(listing, header_codes(listing.records, ids), "in file headers, replaced by numbers")


def _add_from_file_names(listing: Listing, lacking: list[int], is_manifest: bool) -> None:
    records = [listing.records[place] for place in lacking]
    scans = kermany_ids(records)
    # Ids that group nothing must not change the folds of a manifest's earlier results.
    if is_manifest and not joined_rows(scans, [""] * len(scans)):
        scans = [""] * len(scans)
    listing.records, told = list(listing.records), set()
    for place, scan, (patient, eye) in zip(lacking, scans, ids_with_eyes(records), strict=True):
        if own := scan or patient:
            record = listing.records[place]
            listing.records[place] = replace(record, patient=own, eye=record.eye or eye)
            told.add(own)
    if told:
        listing.matched.append(f"Patients: {len(told)} ids in file names")


def _settle_doubtful_paths(
    listing: Listing, lacking: list[int], is_manifest: bool, accepted: bool
) -> None:
    records = [listing.records[place] for place in lacking]
    for shared, ids in possible_ids(records):
        if not (pair := joined_rows(ids, [record.unit for record in records])):
            continue
        if accepted:
            for place, record, own in zip(lacking, records, ids, strict=True):
                listing.records[place] = replace(record, patient=own or record.patient)
            listing.matched.append(f"Patients: images that share {private(shared)}")
        else:
            first, second = (records[row].image for row in pair)
            listing.patient_question = (
                f"Images that would count as several patients share {shared}, as {first} and "
                f"{second} do. Does that name the patient? "
                + (_in_a_column() if is_manifest else by_option(IN_PATHS))
            )
        return
    if accepted:
        listing.problems.append(
            "Foveal finds no patients in the paths. Fill in the column 'patient' of the manifest."
        )
