"""From the scores of each drawn picture to each sign's effect on each target."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from foveal.edits.signs.common_shams import COMMON_SHAMS
from foveal.edits.signs.sign import Sign
from foveal.evidence.means import MIN_PATIENTS
from foveal.evidence.rounds import EARLY, FIRST_ROUND
from foveal.evidence.signs.expected import Expectation
from foveal.evidence.signs.tables import SIGNS
from foveal.evidence.signs.verdict import (
    RESPONDS,
    UNDETERMINED,
    Response,
    interval,
    size_to_show,
)
from foveal.stats.arrays import Array

#: A smaller change of the log-odds is rounding, and neither a rise nor a fall.
_ROUNDING = 1e-4
_BLANK = {
    name: "" if column.type == "text" else np.nan
    for name, column in SIGNS.columns.items()
    if name not in ("model", "dataset")
}


def by_sign(scores: pd.DataFrame, expectation: Expectation) -> pd.DataFrame:
    """Give each sign the untouched picture as its amount 0, and add the pooled diseases' target."""
    drawn, untouched = scores[scores.edit != ""], scores[scores.edit == ""].drop(columns="edit")
    starts = drawn[["row", "edit"]].drop_duplicates().merge(untouched, on="row")
    rows = pd.concat([starts, drawn]).rename(columns={"edit": "sign"})
    if expectation.any_disease:
        healthy = rows[rows.target == expectation.healthy]
        opposite = {"log_odds": -healthy.log_odds, "probability": 1 - healthy.probability}
        rows = pd.concat([rows, healthy.assign(target=expectation.any_disease, **opposite)])
    return rows.sort_values(["row", "sign", "sham", "amount"], kind="stable", ignore_index=True)


@dataclass(frozen=True)
class SignEffects:
    """One sign in one data set. `scores` are rows of `by_sign`, each with its `patient`."""

    sign: Sign
    scores: pd.DataFrame
    expectation: Expectation

    def rows(self) -> Iterator[dict[str, object]]:
        """Yield the cells of `signs.csv` that follow from the scores, for each target."""
        for target in self.expectation.targets:
            row = _BLANK | {"sign": self.sign.name, "target": target, "change": self.sign.change}
            row |= {"expected": self._why_expected(target), "n_patients": len(self._wide)}
            row |= {"verdict": UNDETERMINED, "structures": ";".join(self.sign.needs)}
            yield row | (self._measured(target) if len(self._wide) else {})

    def doses(self) -> Iterator[dict[str, object]]:
        if not len(self._wide):
            return
        for target, sham, amount in self._wide.log_odds.columns:
            change = self._at(target, sham, amount) - self._at(target, "", 0)
            row = {"sign": self.sign.name, "sham": sham, "target": target, "amount": amount}
            row |= dict(zip(("change", "low", "high"), interval(change), strict=True))
            row["n_patients"] = np.isfinite(change).sum()
            yield row | {"probability": np.nanmean(self._at(target, sham, amount, "probability"))}

    @property
    def is_certain(self) -> bool:
        """Tell whether far wider intervals would leave all that the finding says of this sign."""
        judged = {target for _, target in self.expectation.pairs} or self.expectation.targets
        return len(self._wide) >= FIRST_ROUND and all(map(self._is_certain, judged))

    def _is_certain(self, target: str) -> bool:
        response = self._response(target)
        if not self._why_expected(target) and replace(response, level=EARLY).is_small:
            return True
        rivals = self._rivals(target).values() if response.verdict == RESPONDS else ()
        is_ahead = all(interval(response.effects - rival, EARLY)[1] > 0 for rival in rivals)
        return is_ahead and response.is_settled

    @cached_property
    def _wide(self) -> pd.DataFrame:
        """Return a row for each patient. A sham that found room in too few eyes is dropped."""
        keys, values = ["patient", "target", "sham", "amount"], ["log_odds", "probability"]
        if self.scores.empty:
            return self.scores
        wide = self.scores.pivot_table(values, keys[0], keys[1:])
        is_enough = wide.count() >= min(MIN_PATIENTS, len(wide))
        return wide.loc[:, is_enough | (wide.columns.get_level_values("sham") == "")]

    def _at(self, target: str, sham: str, amount: float, value: str = "log_odds") -> Array:
        """Return each patient's score. A sham that was not drawn there changed nothing."""
        drawn = (value, target, sham, amount)
        return self._wide[drawn if drawn in self._wide else (*drawn[:2], "", 0)].to_numpy()

    def _response(self, target: str) -> Response:
        least, most = self.sign.amounts[0], self.sign.amounts[-1]
        effects = {
            sham: self._at(target, sham, most) - self._at(target, sham, least)
            for sham in self._wide.columns.unique("sham")
        }
        return Response(effects.pop(""), effects)

    def _measured(self, target: str) -> dict[str, object]:
        response, amounts = self._response(target), self.sign.amounts
        effects, sham = response.effects, response.closest_sham
        words = {**COMMON_SHAMS, **self.sign.sham_words}
        cells: dict[str, object] = {
            **dict(zip(("effect", "low", "high"), interval(effects), strict=True)),
            "sham": response.sham_effect(sham),
            "sham_name": sham,
            "sham_change": words.get(sham, f"the sham '{sham}'"),
            **_ends("excess", effects - response.shams[sham]),
            "verdict": response.verdict,
            "n_rising": (effects > _ROUNDING).sum(),
            "n_falling": (effects < -_ROUNDING).sum(),
            "least": self._at(target, "", amounts[0], "probability").mean(),
            "most": self._at(target, "", amounts[-1], "probability").mean(),
        }
        if response.verdict == UNDETERMINED:
            cells["patients_needed"] = response.patients_needed
        if rivals := self._rivals(target):
            rival = max(rivals, key=lambda name: rivals[name].mean())
            lead = effects - rivals[rival]
            cells |= {"rival": rival, "lead": lead.mean(), **(ends := _ends("lead", lead))}
            if response.verdict == RESPONDS and ends["lead_low"] <= 0 <= ends["lead_high"]:
                cells["patients_needed"] = size_to_show(np.sign(lead.mean()) * lead)
        return cells

    def _why_expected(self, target: str) -> str:
        """Return why, if at all. Real lesions are expected wherever their drawn sign is."""
        pairs, sign = self.expectation.pairs, self.sign
        return pairs.get((sign.name, target)) or pairs.get((sign.reverses, target), "")

    def _rivals(self, target: str) -> Mapping[str, Array]:
        """Return the effects on the other diseases that have signs of their own."""
        pooled = self.expectation.any_disease
        if not self._why_expected(target) or target == pooled:
            return {}
        others = dict.fromkeys(name for _, name in self.expectation.pairs if name != pooled)
        return {
            name: self._response(name).effects for name in others if not self._why_expected(name)
        }


def _ends(name: str, values: Array) -> dict[str, float]:
    _, low, high = interval(values)
    return {f"{name}_low": low, f"{name}_high": high}
