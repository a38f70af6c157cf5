"""What a user can say that a model returns, and which kinds of label each answer fits."""

from collections.abc import Sized
from typing import Literal, get_args

from foveal import how_to
from foveal.errors import FovealError, suggest
from foveal.tasks import Ordinal, Regression

Returns = Literal["logits", "probabilities", "cuts", "value"]
_FITTING = {
    "cuts": (Ordinal.kind,),
    "value": (Regression.kind, Ordinal.kind),
}


def implied_kind(returns: str | None, classes: Sized | None = None) -> str:
    """Return the kind of label that `returns` leaves, or "" if it leaves several."""
    if returns not in (None, *get_args(Returns)):
        raise FovealError(f"returns is '{returns}'. {suggest(str(returns), get_args(Returns))}")
    if returns == "value" and classes is not None and len(classes) > 2:
        return Ordinal.kind
    return _FITTING[returns][0] if returns in _FITTING else ""


def check_returns(returns: str | None, kind: str) -> None:
    implied = implied_kind(returns)
    if implied and kind not in _FITTING[str(returns)]:
        raise FovealError(
            f"{how_to.say_returns(str(returns))} does not fit the task '{kind}'. Remove it, or "
            f"give {how_to.name_task(implied)}."
        )
    if kind == Regression.kind and returns and not implied:
        raise FovealError(f"A regressor returns a value. Remove {how_to.say_returns(returns)}.")
