"""Whose eye each case of a long table is. The cases of one patient are one sample, not several."""

import pandas as pd

from foveal.data.patient_ids import is_unknown, patient_id, patient_key
from foveal.errors import FovealError
from foveal.ingest.headings import names_patient, patient_column
from foveal.stats.arrays import Array

#: The further columns of Foveal's exports, and those that may be about the rater.
_NO_PATIENTS = ["group", "experience", "label", "comment", "saved_at", "order", "map_sketch"]


def patients_of(
    others: pd.DataFrame, raters: pd.Series, cases: pd.Series, origin: str
) -> pd.Series:
    """Return each row's patient, or empty text. `others` has the columns without another role."""
    columns = {}
    for heading, cells in others.drop(columns=_NO_PATIENTS, errors="ignore").items():
        known = cells[~cells.isin([cell for cell in cells.unique() if is_unknown(cell)])]
        keys = known.map({cell: patient_key(cell) for cell in known.unique()})
        differs = keys != keys.groupby(cases).transform("first")
        if not differs.any():
            columns[str(heading)] = known.groupby(cases).first().reindex(cases.unique()).fillna("")
        # Some tools call their readers participants or subjects.
        elif names_patient(str(heading)) and keys.groupby(raters).nunique().max() > 1:
            raise FovealError(
                f"{origin}, row {differs.idxmax()}: the case has another {heading} in an earlier "
                "row. Make them agree. If these are two images, rename one case."
            )
    heading, doubtful = patient_column({name: list(cells) for name, cells in columns.items()})
    if doubtful:
        raise FovealError(
            f"{origin}: several cases share a value in the column '{doubtful}'. If it tells which "
            "cases are of one patient, make it the column 'patient'. If not, remove it."
        )
    if not heading:
        return pd.Series("", cases.index)
    return cases.map(columns[heading].map(lambda cell: patient_key(patient_id(cell))))


def patient_numbers(patients: pd.Series) -> Array | None:
    """Number the patients of some cases from 0, or return None if no two cases share one.

    A case whose patient is not known counts as a patient of its own.
    """
    keys = pd.Series([patient or place for place, patient in enumerate(patients)], dtype=object)
    return None if keys.is_unique else pd.factorize(keys)[0]
