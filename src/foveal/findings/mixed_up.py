"""Find a model whose outputs were named in the wrong order."""

import numpy as np
import pandas as pd
import scipy

from foveal.findings.scores import Scores
from foveal.stats.intervals import share_interval


def likely_order(confusion: pd.DataFrame, scores: Scores) -> list[str]:
    """Return the labels that the outputs really stand for, or nothing if their names are right.

    Each label that moves must mostly, and clearly more than by chance, get the answer that it
    moves to. So a model that merely confuses two classes is not told that they are swapped.
    """
    outputs = list(scores.task.outputs)
    if len(outputs) < 3 or confusion.empty:
        return []
    counts = confusion.pivot(index="label", columns="predicted", values="n")
    counts = counts.reindex(index=outputs, columns=outputs, fill_value=0)
    shares = counts.div(counts.sum(axis=1), axis=0).fillna(0).to_numpy()
    if not (shares - np.diag(shares.diagonal()) > 0.5).any():
        return []
    gains = shares.T + 1e-9 * np.eye(len(outputs))
    answers, labels = scipy.optimize.linear_sum_assignment(gains, maximize=True)
    moved = [(x, y) for x, y in zip(labels, answers, strict=True) if x != y]
    share = np.array([shares[pair] for pair in moved])
    n = np.array([scores.of("sensitivity", outputs[label]).n_patients for label, _ in moved])
    low, _ = share_interval(share, np.sqrt(share * (1 - share) / n), n, np.ones(len(n)))
    is_clear = moved and (share > 0.5).all() and (low > 1 / len(outputs)).all()
    return [outputs[label] for label in labels] if is_clear else []
