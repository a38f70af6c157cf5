"""Do better classifiers look more at anatomy?"""

import numpy as np
import pandas as pd
import scipy

from foveal.evidence.mask_source import overall, sources
from foveal.stats.ranks import spearman
from foveal.store.columns import integer, number, optional, p_value, share, text
from foveal.store.common_columns import DATASET, FOLD, MASK_SOURCE, METHOD, MODEL, STRUCTURE
from foveal.store.tables import Table

MIN_MODELS = 4
ALIGNMENT_FOLDS = Table(
    "alignment_folds",
    "trained model, structure and method",
    *(MODEL, DATASET, STRUCTURE, FOLD, METHOD, share("activation_ratio", "The mean over images")),
    *optional(share("auroc", "The trained model's AUROC"), MASK_SOURCE),
)
CORRELATION = Table(
    "correlation",
    f"data set, structure and way of counting, from {MIN_MODELS} trained models on",
    *(DATASET, STRUCTURE, text("form", "`paper`: a point for each method too. Or `per-model`")),
    *(integer("n", "points", "How many points"), text("note", "Why there is no correlation")),
    number("pearson_r", "correlation", "Pearson's, of AUROC and activation ratio"),
    *(p_value("p_pearson", "Its test"), number("spearman_rho", "correlation", "Spearman's")),
    *(p_value("p_spearman", "Its test"), *optional(MASK_SOURCE)),
)


def correlation_table(points: pd.DataFrame) -> pd.DataFrame:
    """Correlate AUROC with the activation ratio. `points` has a row per model, fold and method.

    The paper counts each of them, although one trained model gives all its methods one AUROC.
    """
    rows = []
    points = points.assign(mask_source=sources(points))
    points = points.reindex(columns=list(ALIGNMENT_FOLDS.columns)).drop(columns="method")
    for (dataset, structure), own in points.dropna().groupby(["dataset", "structure"], sort=False):
        trained = own.groupby(["model", "fold"])[["auroc", "activation_ratio"]].mean()
        for form, shown in (("paper", own), ("per-model", trained)):
            if len(trained) >= MIN_MODELS:
                names = {"dataset": dataset, "structure": structure, "form": form}
                row = names | _correlations(shown.auroc, shown.activation_ratio)
                rows.append(row | {"mask_source": overall(own.mask_source)})
    return pd.DataFrame(rows)


def _correlations(x: pd.Series, y: pd.Series) -> dict[str, object]:
    row: dict[str, object] = {"n": len(x), "note": ""}
    values = [np.nan] * 4
    if min(np.ptp(x), np.ptp(y)) < 1e-9:
        row["note"] = "The AUROC or the ratio is the same for all models."
    else:
        values = [
            *scipy.stats.pearsonr(x, y),
            *spearman(x.round(12).to_numpy(), y.round(12).to_numpy()),
        ]
    names = "pearson_r", "p_pearson", "spearman_rho", "p_spearman"
    return row | dict(zip(names, values, strict=True))
