"""Test patients in rounds, so that a question gets no more passes once its answer is certain.

The rounds depend on the number of patients alone, and so not on timing, resuming or the cluster.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from foveal.evidence.probe_sample import part_of
from foveal.options import Options
from foveal.stats.arrays import Array
from foveal.stats.significance import ALPHA

if TYPE_CHECKING:
    from foveal.evidence.probe_batch import AllFolds
    from foveal.models.model import Model

#: No test stops before so many patients.
FIRST_ROUND = 24
#: An early round settles a question only if an interval of this level does. Each such look adds at
#: most 0.1 points to the 2.5% with which the last round's 95% interval misses on one side.
EARLY = 0.998
#: This growth gives 24, 34, 48, 68 and 96 patients. It is for tests whose looks cost little.
GENTLY = 2**0.5


class RoundSettings(Options):
    #: False tests every map, change of quality and sign on all patients of its sample.
    stop_early: bool = True


def rounds(count: int, growth: float = 2) -> list[slice]:
    """Cut `count` patients into rounds, each of which multiplies the number tested by `growth`.

    The last takes the rest, since a look shortly before the end would save little.
    """
    ends = [FIRST_ROUND]
    while 1.25 * ends[-1] <= count:
        ends.append(round(FIRST_ROUND * growth ** len(ends)))
    ends[-1] = count
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def error_share(count: int, looks: Sequence[int]) -> float:
    """Return the share of a test's error that it may spend at this one of its planned `looks`.

    The shares add up to one. So p-values divided by them, and intervals that miss that much less
    often, hold whichever rule ends the test.
    """
    early = (1 - EARLY) / ALPHA
    return early if count < looks[-1] else 1 - early * (len(looks) - 1)


def by_fold(folds: "AllFolds", rows: Array) -> Iterator[tuple[str, "Model", Array]]:
    """Yield each fold that tests some of the rows: its name, its running network and those rows."""
    for fold in folds.model.folds:
        if len(own := part_of(fold, np.asarray(rows), folds.model)):
            network = folds.networks[fold.name]()
            with network.running():
                yield fold.name, network, own
