"""Seeded samples of images that spread over classes and patients."""

import numpy as np
import pandas as pd


def spread_order(images: pd.DataFrame, by: list[str], seed: int) -> pd.DataFrame:
    """Order the images so that any first few take turns among `by`, and repeat no patient."""
    shuffled = images.sample(frac=1, random_state=seed)
    visit = shuffled.groupby([*by, "patient"]).cumcount()
    shuffled = shuffled.iloc[np.argsort(visit.to_numpy(), kind="stable")]
    return shuffled.iloc[np.argsort(shuffled.groupby(by).cumcount().to_numpy(), kind="stable")]
