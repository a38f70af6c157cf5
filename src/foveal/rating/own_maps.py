"""Cases from a user's own images and maps."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from foveal.data.images import read_heatmap
from foveal.data.images.crop import Crop
from foveal.data.patient_ids import patient_key
from foveal.data.pixels import PixelSettings
from foveal.errors import FovealError, collecting
from foveal.ingest.sources import default_name, read_source
from foveal.rating.cases import Case, Pool
from foveal.stats.arrays import Array
from foveal.tasks import DEFAULT_TASK
from foveal.tasks.labels import is_no_label


def pool_from_own_maps(source: Path, pixels: PixelSettings) -> Pool:
    """Read a manifest with `map_<method>` columns, or the folders `images` and `maps/METHOD`."""
    records = read_source(source, dataset=default_name(source), maps=True)
    methods = list(dict.fromkeys(method for record in records for method in record.maps))
    if not methods:
        raise FovealError(
            f"{source} holds no maps. Give a results folder, a manifest with map_<method> columns, "
            "or a folder with images/CLASS/NAME.png and maps/METHOD/NAME.npy."
        )
    records, crop = pixels.checked(records), pixels.crop
    usual = {patient_key(record.patient): record.patient for record in records}
    records = [
        replace(
            record,
            label="" if is_no_label(record.label) else record.label,
            patient=record.patient and usual[patient_key(record.patient)],
        )
        for record in records
    ]
    labels, warnings = pd.Series([record.label for record in records]), list[str]()
    task = replace(DEFAULT_TASK, outputs=tuple(sorted(labels.unique())))
    calls = task.read_predictions([record.predicted for record in records])
    with collecting(warnings):  # only a warning, since raters may be shown other words on purpose
        warnings += task.prediction_warnings(calls) if any(labels) else []
    records = [replace(r, predicted=call) for r, call in zip(records, calls, strict=True)]
    outcomes = task.outcomes(pd.DataFrame({"label": labels, "predicted": calls}))
    cases = [
        Case(
            *(record.dataset, record.image, record.unit, record.label, record.predicted),
            record.read,
            {method: partial(_layers, path, crop) for method, path in record.maps.items()},
            label_group=record.label,
            correct=outcome == "correct" or not record.label,  # without a label, none is wrong
            predicted=record.predicted,
        )
        for record, outcome in zip(records, outcomes, strict=True)
    ]
    if not all(record.patient for record in records):
        warnings.append("Without patient ids, each image is a patient.")
    classes = tuple(sorted({*labels, *calls} - {""}))
    positive = task.for_model(classes, labels, "").positive if len(classes) == 2 else ""
    return Pool(cases, methods, warnings=warnings, classes=classes, positive=positive)


def _layers(path: Path, crop: Crop) -> Array:
    values = crop.of_array(read_heatmap(path))
    spread = np.ptp(values)
    return ((values - values.min()) / spread if spread else np.zeros_like(values))[None]
