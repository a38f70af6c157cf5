"""Public sets of fundus photographs with grades or several findings: ODIR, RFMiD and APTOS."""

import re
from pathlib import Path

from foveal.data.manifest.label_columns import FINDING, FINDINGS
from foveal.data.manifest.paths import folded
from foveal.data.tables import column_name, header_has, read_table
from foveal.errors import FovealError, counted
from foveal.ingest.layouts.folder import Folder, mentioned_split, split_of
from foveal.ingest.listing import Choice, Listing
from foveal.private import private
from foveal.tasks.numbers import is_number, number_in

#: ODIR's flags hold for a patient. Its keywords say what each eye has.
_KEYWORDS = {
    "retinopathy": "proliferative|diabetic retinopathy",
    "glaucoma": "glaucoma",
    "cataract": "cataract",
    "amd": "age-related macular degeneration",
    "myopia": "myopi",
}
_EYES = "left", "right"
_YOUNGEST = 5
_OR = "' or '"


def odir(folder: Folder) -> Listing | None:
    required = ["id", *(f"{eye}_{c}" for eye in _EYES for c in ("fundus", "diagnostic_keywords"))]
    sheets = folder.tables_named(r"(full_df|data|odir.*)\.(csv|xlsx)")
    sheets.sort(key=lambda path: not path.name.startswith("full_df"))
    if not (sheet := next((path for path in sheets if header_has(path, required)), None)):
        return None
    # One copy of the set holds each image twice: as published, and cropped.
    images = folder.find(r"(\d+_(?:left|right))") | folder.find(
        r"preprocessed_images/(\d+_(?:left|right))"
    )
    listing = Listing("ODIR", choices=_odir_choices(), is_fundus=True)
    seen: dict[Path, dict[str, str]] = {}
    for row in read_table(sheet, required=required):
        origin, cells = f"{sheet}, row {row.number}", row.cells
        person = {name: cells.get(f"patient_{name}", "") for name in ("age", "sex")}
        for eye in _EYES:
            columns = person | _odir_findings(cells[f"{eye}_diagnostic_keywords"])
            if not (image := images.get((Path(folded(cells[f"{eye}_fundus"])).stem,))):
                continue
            if image not in seen:  # that copy has a patient's row once for each eye
                who = {"patient": cells["id"], "eye": eye, "origin": origin}
                listing.records.append(folder.record(image, "", {}, None, **who, columns=columns))
            if seen.setdefault(image, columns) != columns:
                raise FovealError(
                    f"{origin}: {image} has different values in an earlier row. Keep only one row."
                )
    listing.matched = [f"Patients, ages and sexes: {private(sheet.name)}"]
    listing.matched += [
        f"An eye has {name} if its keywords hold '{_OR.join(words.split('|'))}'"
        for name, words in _KEYWORDS.items()
    ]
    young = []
    for record in listing.records:
        if is_number(age := record.columns["age"]) and number_in(age) < _YOUNGEST:
            record.columns["age"] = ""
            young.append(record.image)
    listing.notes = counted(young, f"images have an age under {_YOUNGEST}, taken as unknown")
    return listing


def _odir_choices() -> list[Choice]:
    return [
        Choice(FINDINGS, "multilabel", f"five findings of each eye: {', '.join(_KEYWORDS)}"),
        *(Choice(name, "classes", f"whether an eye has {name}") for name in _KEYWORDS),
        Choice("age", "regression", "the patient's age", "Patient Age"),
        Choice("sex", "classes", "the patient's sex", "Patient Sex"),
    ]


def _odir_findings(keywords: str) -> dict[str, str]:
    return {
        FINDING + name: keywords and str(int(bool(re.search(words, keywords.lower()))))
        for name, words in _KEYWORDS.items()
    }


def rfmid(folder: Folder) -> Listing | None:
    """List RFMiD. The ids start again in each part."""
    listing, findings = Listing("RFMiD", is_fundus=True), list[str]()
    found = folder.find(r"(.*/)?(\d+)")
    for sheet in folder.tables_named(r".*rfmid[ _].*[ _]labels\.(csv|xlsx)"):
        split = mentioned_split(sheet.stem)
        images = {int(key[1]): path for key, path in found.items() if split_of(path) == split}
        rows, missing = read_table(sheet, required=["id", "disease_risk"]), []
        for row in rows:
            number, origin = row.cells["id"], f"{sheet}, row {row.number}"
            if not (is_number(number) and (image := images.get(int(number_in(number))))):
                missing.append(f"row {row.number}")
                continue
            own = {
                n: cell for n, cell in row.cells.items() if n and n not in ("id", "disease_risk")
            }
            findings += [name for name in own if name not in findings]
            columns = {"disease_risk": row.cells["disease_risk"]}
            columns |= {FINDING + name: cell for name, cell in own.items()}
            listing.records.append(folder.record(image, "", {}, origin=origin, columns=columns))
        listing.notes += counted(missing, f"rows of {private(sheet.name)} name no image")
        listing.matched.append(f"{private(sheet.name)} describes the images of the split '{split}'")
    listing.choices = [
        Choice(FINDINGS, "multilabel", f"all findings. Or name one: {', '.join(findings)}"),
        Choice("disease_risk", "classes", "whether the eye has any disease"),
        *(Choice(column_name(name), "classes", "") for name in findings),
    ]
    return listing


def aptos(folder: Folder) -> Listing | None:
    """List APTOS 2019.

    Its `sample_submission.csv` gives every test image the grade 0, and must not be read.
    """
    sheet, required = folder.table(r"train\.(csv|xlsx)"), ["id_code", "diagnosis"]
    if not (sheet and header_has(sheet, required)):
        return None
    images = folder.find(r"train_images/([^/]+)")
    others = set(folder.tables) - {sheet, *folder.tables_named(r"sample_submission\..*")}
    if any(header_has(table, required) for table in others):
        return None  # a copy with labeled parts of its own
    listing = Listing("APTOS 2019", usual_kind="ordinal", is_fundus=True)
    listing.matched, missing = [f"Grades: {private(sheet.name)}"], []
    for row in read_table(sheet, required=required):
        image, origin = images.get((folded(row.cells["id_code"]),)), f"{sheet}, row {row.number}"
        if not image:
            missing.append(f"row {row.number}")
        elif grade := row.cells["diagnosis"]:
            listing.records.append(folder.record(image, grade, {}, origin=origin))
    listing.notes = counted(missing, f"rows of {private(sheet.name)} name no image")
    return listing
