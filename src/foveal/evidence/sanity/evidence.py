"""A map that stays the same with random weights says nothing about the trained model."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

from foveal.evidence.base import from_network
from foveal.evidence.curve_settings import wants_curves
from foveal.evidence.inputs import ModelResults, StudiedModel
from foveal.evidence.probe_sample import ProbeRows, Probing, probed_together
from foveal.evidence.sanity.tables import (
    ALIKE,
    CHANGES,
    RANDOM_NETWORKS,
    SANITY,
    SIMILARITIES,
    SanitySettings,
)
from foveal.evidence.stored import StoredStudy
from foveal.models.needs import Needs
from foveal.report.view import View, estimates, methods, pivoted
from foveal.store.tables import Tables

if TYPE_CHECKING:
    from foveal.evidence.probe_batch import ProbeBatch


class Sanity(Probing):
    name, title, version = "sanity", "Sanity checks", 3
    question, purpose = "method", "Does a map change when the model is made random?"
    needs = (*Probing.needs, from_network(Needs.RANDOM_COPY))
    tables, probe_tables = (SANITY,), (SIMILARITIES,)

    def settled(self, model: StudiedModel) -> list[object]:
        return [_wants_every_change(model)]

    def probe(self, batch: "ProbeBatch") -> ProbeRows:
        from foveal.evidence.sanity.measure import similarities

        alike = dict(similarities(batch, every=_wants_every_change(batch.model)))
        for (i, row), key in product(enumerate(batch.rows), batch.maps):
            changes = {change: values[key][i] for change, values in alike.items()}
            yield SIMILARITIES, {"row": row, "method": key} | changes

    def passes(self, model: StudiedModel, methods: Sequence[int]) -> float:
        others = len(CHANGES) - 1 if _wants_every_change(model) else 0
        return (RANDOM_NETWORKS + others) * (2 + sum(methods))

    def tabulate(self, results: ModelResults, tables: Tables) -> None:
        rows = results.probed(SIMILARITIES)
        compared = probed_together(results, rows)
        for evaluation in results.model.evaluations:
            tables.add(
                SANITY, compared.means(evaluation.of(rows), list(CHANGES)), **evaluation.keys
            )

    def views(self, study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
        rows = study.table(SANITY, model=model, dataset=dataset)
        firsts, by_change = pivoted(rows, ["method"], "measure")
        headings = {name: heading for name, (heading, _) in CHANGES.items()}
        columns = [methods(firsts), *estimates(by_change, headings)]
        remark = "With 95% intervals."
        if "flip" in by_change:
            remark += (
                f" A map should differ for {study.words.other}, but not after a flip or noise."
            )
        yield View("Similarity of the maps after a change", columns, remark=remark)

    def model_sentences(self, study: StoredStudy, model: dict[str, Any]) -> Iterator[str]:
        sane = (
            f"A map counted as sane if it correlated below {ALIKE} with its map from random weights"
        )
        if study.table(SANITY, model=model["name"], measure="flip").empty:
            yield f"{sane} (Adebayo et al., 2018), by rank correlation."
            return
        yield (
            "Maps were compared by rank correlation after cascading randomization of the weights "
            f"(Adebayo et al., 2018), for {study.words.other}, and after a flip and after noise. "
            f"{sane}, and as stable at {ALIKE} or more after the flip and the noise."
        )


def _wants_every_change(model: StudiedModel) -> bool:
    asked = model.options(SanitySettings).similarities
    return wants_curves(model) if asked == "auto" else asked
