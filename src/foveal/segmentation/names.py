"""Match the user's names for structures with those that Foveal can find."""

import re
from collections.abc import Collection, Iterable, Sequence

from foveal.data.records import Record
from foveal.segmentation.anatomy import BSCAN_STRUCTURES, PHOTOGRAPH_STRUCTURES

STRUCTURES = (*PHOTOGRAPH_STRUCTURES, *BSCAN_STRUCTURES)
_SPELLINGS = {
    "disc": r"(optic(al)?)?dis[ck]s?|od|onh|opticnerve(head)?|papilla",
    "cup": r"(optic(al)?)?cups?|oc",
    "macula": r"maculae?|macular?(region|area)",
    "vessels": r"(retinal)?(blood)?vessels?|bv|vasculature",
    "retina": r"(total|whole)?retina",
    "vitreous": r"vitreous(body|humou?r)?",
    "choroid": r"choroid(ea)?",
    "hemorrhages": r"(retinal)?ha?emorrhages?",
    "exudates": r"(hard)?exudates?",
    "fluid": r"(intraretinal)?(fluid|cysts?)|irf",
}


def standard_name(name: str) -> str:
    """Return "disc" for "optic_disk", and so on. Any other name is returned as it is."""
    letters = re.sub(r"[\W_]+|(masks?|seg|gt)$", "", name.lower())
    return next((key for key, known in _SPELLINGS.items() if re.fullmatch(known, letters)), name)


def lacking(structures: Iterable[str], annotated: Iterable[str]) -> tuple[str, ...]:
    """Return the structures that are not annotated under any of their spellings."""
    given = set(map(standard_name, annotated))
    return tuple(name for name in structures if name not in given)


class Spellings:
    """A found mask takes the name that the user's masks of the same structure have."""

    def __init__(self, records: Sequence[Record], also: Collection[str] = ()) -> None:
        """`also` are names that the settings use."""
        used = sorted({(record.dataset, name) for record in records for name in record.annotated})
        self._of_dataset = {(dataset, standard_name(name)): name for dataset, name in used}
        self._of_study = {standard_name(name): name for name in (*also, *(n for _, n in used))}

    def of(self, structure: str, dataset: str) -> str:
        usual = self._of_study.get(structure, structure)
        return self._of_dataset.get((dataset, structure), usual)
