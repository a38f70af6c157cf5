"""Check the input of each model in a study that Foveal did not train."""

from contextlib import suppress

from foveal.data.cohort import Cohort
from foveal.errors import FovealError, prefixing
from foveal.models.hardware import choose_device
from foveal.models.inputs import InputSpec
from foveal.pipeline.input_check import check_input, needs_check
from foveal.pipeline.origins import TrainedElsewhere
from foveal.pipeline.plan import Plan


def check_planned_input(plan: Plan, cohort: Cohort, device: str) -> None:
    """Add the evidence to what the model's origin has assumed, or stop."""
    origin, card = plan.origin, plan.card
    if not (isinstance(origin, TrainedElsewhere) and needs_check(InputSpec.stored(card))):
        return
    model = origin.network(plan.task, synthetic=card.synthetic)
    with suppress(FovealError):  # a cluster's workers may have a GPU that this machine lacks
        model = model.to(choose_device(device))
    records = [cohort.records[row] for row in plan.tested.index]
    with prefixing(f"Model '{plan.name}': "):
        said = check_input(model.using(plan.task), records, list(plan.tested.label))
    origin.assumptions.update(said)
