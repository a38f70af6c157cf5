"""Read which disease a label speaks of, where that shows, and by which signs."""

import re
from dataclasses import dataclass

from foveal.tasks.classes import is_healthy

NERVE_HEAD = frozenset({"disc", "cup", "rim"})
CENTER = frozenset({"macula", "fovea"})
#: As in "No_DR", "Glaucoma_Negative" or "normal fundus". "Non-proliferative DR" is the disease.
_DENIED = (
    r"^(no|non|not|without)\b(?! (prolif|neovasc|exudat|cent|clinically))|^(nrg|nodr|none)$"
    r"|\b(neg|negative|absent|free)$|^(normal|healthy) (eye|fundus|retina|control)s?$"
)


@dataclass(frozen=True)
class Disease:
    name: str
    #: Matches the names of its labels, as lowercase words.
    pattern: str
    #: Where it shows. Without any, it can show anywhere.
    structures: frozenset[str] = frozenset()
    #: Those of its signs that Foveal can draw.
    signs: tuple[str, ...] = ()
    #: Matches the names of its forms that other signs define.
    other_forms: str = ""


#: A name stands for the first of these that it matches.
DISEASES = (
    Disease(
        "glaucoma",
        r"glau[ck]om|\b(poag|pacg|ntg|gon|n?rg|v?cdr)\b|cup.*dis[ck]|ocular hypertens",
        NERVE_HEAD,
        signs=("cup",),
        other_forms="ocular hypertens",
    ),
    Disease(
        "disease of the optic nerve",
        r"papill?o?edem|dis[ck] (o?edema|swelling|drusen)|optic (neur|atroph)",
        NERVE_HEAD,
    ),
    Disease(
        "AMD",
        r"\b[nwd]?ar?md\b|macular degen|drusen|\bcnv\b|geographic atroph",
        CENTER,
        signs=("drusen",),
        other_forms=r"\b(cnv|[nw] ?ar?md|wet)\b|(?<!non )\b(neovasc|exudat)|geographic atroph",
    ),
    Disease("macular edema", r"\b(o?edema|dme|csme)\b", CENTER, signs=("fluid", "exudates")),
    Disease("macular disease", r"macul|\b(csr|cscr?|erm)\b|serous", CENTER),
    Disease(
        "retinopathy",
        r"retinopath|diabet|\b(n?p|r)?dr\b|\brop\b|prolifer|microaneurysm",
        signs=("hemorrhages", "exudates"),
        other_forms=r"\brop\b|prematur|myop|chorio|pigment|microaneurysm",
    ),
    Disease("retinal disease", r"hypertens|occlusion|\b[bc]?r[av]o\b|retinitis|detachment"),
    Disease("myopia", r"myop", NERVE_HEAD | CENTER),
    Disease("cataract", r"[ck]atara[ck]t"),
)


def disease_named(name: str) -> Disease | None:
    """Return the disease that a label such as "NonGlaucoma" or "label_dr" speaks of."""
    return next((one for one in DISEASES if re.search(one.pattern, _words(name))), None)


def signs_of(name: str) -> tuple[str, ...]:
    """Return the drawn signs of the disease that a label speaks of."""
    disease = disease_named(name)
    if not disease or (disease.other_forms and re.search(disease.other_forms, _words(name))):
        return ()
    return disease.signs


def denies_disease(name: str) -> bool:
    """Return whether a class's name, such as "normal" or "No_DR", stands for healthy eyes."""
    return is_healthy(name) or bool(re.search(_DENIED, _words(name)))


def _words(name: str) -> str:
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)).lower()
