"""Find the masks and sides that a study lacks. The folds are final by then, and do not change."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from foveal.data.checks.copies import NO_EYE
from foveal.data.cohort import Cohort, Note
from foveal.data.records import AUTOMATIC_EYE
from foveal.edits.signs.registry import SIGNS
from foveal.evidence.anatomy.settings import AnatomySettings
from foveal.evidence.editing import Drawing
from foveal.evidence.explained import explained
from foveal.evidence.inputs import Automatic
from foveal.evidence.kinds import KINDS
from foveal.evidence.probe_sample import ProbeSample
from foveal.evidence.rounds import FIRST_ROUND, RoundSettings
from foveal.heatmaps.settings import HeatmapSettings
from foveal.pipeline.plan import Plan, Planned
from foveal.pipeline.stages.found import FoundStage, Outcome, Search
from foveal.pipeline.stages.images import ImageStages
from foveal.pipeline.stages.models import plan_methods
from foveal.progress import Reporter
from foveal.report.wording import listed
from foveal.segmentation.anatomy import BSCAN_STRUCTURES, PHOTOGRAPH_STRUCTURES
from foveal.segmentation.names import lacking

#: With a larger share of its images declined, a structure's tests may no longer stand for all eyes.
_MANY_DECLINED = 0.1
_LEFT_OUT = (
    "They are left out of that structure's tests, and may be the sicker eyes. "
    "tables/automatic_masks.csv has the reasons."
)


def with_found_anatomy(
    planned: Planned, images: ImageStages, anatomy: AnatomySettings, reporter: Reporter
) -> Planned:
    """Run the segmenter, add its stages to `images`, and tell each plan what it has found."""
    cohort, used = images.check.cohort, [_rows_with_masks_in_use(plan) for plan in planned.plans]
    rows, outcomes = sorted(set().union(*used)), dict[int, Outcome]()
    notes = list(planned.notes)
    if anatomy.find is not False:
        if searches := dict(_searches(cohort, rows, anatomy, _traced(planned.plans, anatomy))):
            parts = [part for own in anatomy.join.values() for part in own]
            found = FoundStage(images.check.folder, cohort.records, searches, parts)
            images.add_found(found, reporter)
            outcomes = found.outcomes
        notes += _warnings(cohort, rows, outcomes)
    plans = [
        replace(plan, automatic=_of_rows(sorted(own), outcomes, cohort))
        for plan, own in zip(planned.plans, used, strict=True)
    ]
    return replace(planned, plans=plans, notes=notes)


def _rows_with_masks_in_use(plan: Plan) -> set[int]:
    """Return the tested images that get a map, or on which the model is run again."""
    used = [explained(plan, one) for one in {method.explained for method in plan_methods(plan)}]
    if not plan.has_network:
        used.append(plan.sample(None))
    if probed := plan.options(ProbeSample).sample:
        used.append(
            plan.sample(min(probed, plan.options(HeatmapSettings).explained.size or probed))
        )
    rated = np.intersect1d(plan.tested.index, plan.ratings.get("row", []))
    kinds = [kind for kind in KINDS if isinstance(kind, Drawing) and not kind.is_broad]
    drawn = [kind.sample(plan) for kind in kinds if probed and plan.has_network]
    return {int(row) for rows in (rated, *drawn, *used) for row in rows}


def _traced(plans: list[Plan], anatomy: AnatomySettings) -> set[int] | None:
    """Return the images whose vessels are traced, or None for all.

    That takes three quarters of the segmenter's time, and enters no answer unless the user has
    named the vessels somewhere, or has masks of them.
    """
    named = [*anatomy.expected, *(anatomy.find if isinstance(anatomy.find, tuple) else ())]
    named += [part for parts in anatomy.join.values() for part in parts]
    named += [name for sign in SIGNS.values() for name in sign.needs]
    named += [name for plan in plans for name in "+".join(plan.images.masks).split("+")]
    stop_early = all(plan.options(RoundSettings).stop_early for plan in plans)
    if not (stop_early and lacking(["vessels"], named)):
        return None
    return {int(row) for plan in plans for row in plan.sample(FIRST_ROUND)}


def _searches(
    cohort: Cohort, rows: list[int], anatomy: AnatomySettings, traced: set[int] | None
) -> Iterator[tuple[int, Search]]:
    for row in rows:
        record = cohort.records[row]
        kinds = PHOTOGRAPH_STRUCTURES, BSCAN_STRUCTURES
        is_complete = any(not lacking(kind, record.annotated) for kind in kinds)
        structures = () if is_complete else lacking(anatomy.to_find, record.annotated)
        if traced is not None and row not in traced:
            structures = tuple(name for name in structures if name != "vessels")
        if structures or (record.masks and not record.eye):
            yield row, Search(record, cohort.images.sha256[row], structures)


def _of_rows(rows: list[int], outcomes: dict[int, Outcome], cohort: Cohort) -> Automatic:
    own = {row: outcomes[row] for row in rows if row in outcomes}
    eyes, added = {}, {}
    for row in rows:
        record = cohort.records[row]
        if names := sorted({*record.annotated} - {*record.annotated_at_source}):
            added[row] = names
        if not record.eye and row in own and own[row].eye:
            eyes[row] = own[row].eye
        elif record.eye and record.eye == record.columns.get(AUTOMATIC_EYE):
            eyes[row] = record.eye
    return Automatic(
        rows=tuple(rows),
        structures=tuple(sorted({name for one in own.values() for name in one.certainty})),
        declined={row: one.declined for row, one in own.items() if one.declined},
        eyes=eyes,
        added=added,
    )


def _warnings(cohort: Cohort, rows: list[int], outcomes: dict[int, Outcome]) -> Iterator[Note]:
    for dataset, own in cohort.images.loc[rows].groupby("dataset"):
        found = {row: outcomes[row] for row in own.index if row in outcomes}
        marked = {name for one in found.values() for name in one.certainty}
        declined = Counter(name for one in found.values() for name in one.declined)
        many = [
            f"the {name} in {declined[name]}"
            for name in sorted({*marked, *"+".join(own.masks).split("+")})
            if declined[name] > _MANY_DECLINED * len(own)
        ]
        if many:
            said = f"Foveal declined to mark {listed(many)} of {len(own)} images."
            yield dataset, f"{said} {_LEFT_OUT}"
        sideless = [
            row
            for row, one in found.items()
            if not (own.eye[row] or one.eye)
            and (
                cohort.records[row].annotated_at_source
                or (one.is_photograph and (one.certainty or own.masks[row]))
            )
        ]
        if len(sideless) > _MANY_DECLINED * len(own):
            yield dataset, f"{len(sideless)} of {len(own)} images {NO_EYE}"
