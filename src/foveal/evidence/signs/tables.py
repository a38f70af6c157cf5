"""The tables of the drawn signs."""

from foveal.evidence.editing import drawn_tables
from foveal.store.columns import integer, number, optional, share, text, with_interval
from foveal.store.common_columns import (
    DATASET,
    FOLD,
    IMAGE,
    LABEL,
    MASK_SOURCE,
    MODEL,
    N_PATIENTS,
    PATIENT,
)
from foveal.store.tables import Table

SCORED, UNFIT = drawn_tables("signs")
_SIGN = text("sign", "The sign that was drawn, or whose real lesions were removed")
_TARGET = text("target", "The class, cut, finding or direction. `not normal` pools the diseases")
_AMOUNT = number("amount", "the sign's", "How much of it. At 0 the picture is untouched")
_SHAM = text("sham", "The sham's name, or nothing for the sign itself")
_CHANGE = "For a number, the unit is the label's standard deviation"

SIGNS = Table(
    "signs",
    "model, data set, sign and target",
    *(MODEL, DATASET, _SIGN, _TARGET),
    *with_interval(number("effect", "log-odds", f"From the least of it to the most. {_CHANGE}")),
    number("sham", "log-odds", "The effect of the sham that goes farthest the same way"),
    text("sham_name", "That sham"),
    number("excess_low", "log-odds", "Lower end of the 95% interval of `effect` less `sham`"),
    number("excess_high", "log-odds", "Its upper end"),
    N_PATIENTS,
    text("verdict", "`responds`, `opposite`, `no-response`, `unspecific` or `undetermined`"),
    text("expected", "If the sign should raise the target, why: `named`, `recognized`, `assumed`"),
    integer("n_rising", "patients", "Those in whom the target rises"),
    integer("n_falling", "patients", "Those in whom it falls"),
    number("least", "probability", "The target's mean probability with the least of the sign"),
    number("most", "probability", "The same with the most"),
    text("eyes", "Those that got the sign: `healthy`, `any`, or those `with lesions`"),
    integer("n_available", "patients", "How many tested patients have such an eye"),
    integer("n_left_out", "images", "Sampled, but without the anatomy or the room for the sign"),
    text("reason", "The commonest reason for that"),
    integer("patients_needed", "patients", "With so many, an open result would likely be settled"),
    text("rival", "Of the targets that expect other signs, the one that this sign raises most"),
    number("lead", "log-odds", "`effect` less the effect on `rival`"),
    number("lead_low", "log-odds", "Lower end of the 95% interval of `lead`"),
    number("lead_high", "log-odds", "Its upper end"),
    text("structures", "Those by whose masks it was drawn, joined by semicolons"),
    text("change", "The sign in words"),
    text("sham_change", "`sham_name` in words"),
    *optional(MASK_SOURCE),
)
SIGN_DOSES = Table(
    "sign_doses",
    "model, data set, sign or sham, target and amount",
    *(MODEL, DATASET, _SIGN, _SHAM, _TARGET, _AMOUNT),
    *with_interval(number("change", "log-odds", f"From the untouched picture. {_CHANGE}")),
    share("probability", "The target's mean probability"),
    *optional(integer("n_patients", "patients", "Amounts between the ends go into fewer eyes")),
)
SIGN_IMAGES = Table(
    "sign_images",
    "model, image, sign or sham, target and amount",
    *(MODEL, DATASET, FOLD, IMAGE, PATIENT, LABEL, _SIGN, _SHAM, _TARGET, _AMOUNT),
    *(SCORED.columns[name] for name in ("log_odds", "probability", "picture")),
)
