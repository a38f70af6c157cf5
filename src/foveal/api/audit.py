"""`foveal.audit`: from a model in memory to a results folder, through the usual pipeline."""

import re
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import nn

from foveal import how_to
from foveal.api.cells import cell, one_for_each
from foveal.api.feeding import by_foveal, by_function
from foveal.api.images import SavedInputs, list_images
from foveal.api.labels import Labels, kind_of, read_labels, task_section
from foveal.api.notebook import reporter_for_python
from foveal.api.results import Audit, open_results
from foveal.config.study_file import merged, resolve
from foveal.data.cohort import DatasetSettings
from foveal.data.preprocessing import Preprocessing
from foveal.data.records import Record
from foveal.errors import FovealError, counted, explaining_disk_errors
from foveal.findings.gate import gate_text, read_requirements
from foveal.findings.mailing.study import MailedStudy
from foveal.findings.summary import findings_text
from foveal.heatmaps.engine import BATCH_SIZE
from foveal.heatmaps.method import Method
from foveal.heatmaps.registry import METHODS, as_method
from foveal.ingest.listing import Listing
from foveal.ingest.manifests import take_eyes_and_splits
from foveal.ingest.patients import with_named_patients
from foveal.models.card import IN_MEMORY
from foveal.models.in_memory import ModelInMemory
from foveal.models.input_settings import given_input
from foveal.options import validated
from foveal.pipeline.earlier_work import check_folder_for_audit
from foveal.pipeline.plan import FromPython
from foveal.pipeline.run import run_study
from foveal.private import private
from foveal.progress import Reporter
from foveal.tasks import DEFAULT_TASK, Ordinal, Regression, task_named
from foveal.tasks.returns import check_returns, implied_kind

#: The keys of a study file that `settings` may hold.
_SECTIONS = (
    "dataset",
    "task",
    "preprocessing",
    "heatmaps",
    "trust",
    "accuracy",
    "anatomy",
    "signs",
    "subgroups",
    "model",
    "splits",
)
_SETTINGS = "title", "seed", "synthetic", "colormap", "bootstrap_draws", "report", *_SECTIONS
_OF_MODEL = "name", "positive_class", "threshold", "label_mean", "label_std", "ratings_scale"
_OF_DATASET = "crop", "allow_burned_in_text", "pixel_range", "mask_codes", "soft_masks"


def audit(
    model: nn.Module,
    images: Iterable[Any],
    labels: Any = None,
    *,
    classes: Sequence[str] | None = None,
    task: str | None = None,
    returns: str | None = None,
    masks: Mapping[str, Iterable[Any]] | None = None,
    patients: Iterable[Any] | None = None,
    methods: Sequence[str | Method] | str | Method | None = None,
    size: int | tuple[int, int] | None = None,
    channels: str | None = None,
    mean: Sequence[float] | float | None = None,
    std: Sequence[float] | float | None = None,
    out: str | Path | None = None,
    preprocess: Callable[[Image.Image], Any] | None = None,
    columns: Mapping[str, Iterable[Any]] | None = None,
    require: Mapping[str, float | str] | None = None,
    ratings: str | Path | None = None,
    decisions: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    layer: str | None = None,
    output: str | int | None = None,
    device: str | torch.device | None = None,
    progress: bool = True,
    show_names: bool = False,
) -> Audit:
    """Test a trained model and its heatmaps, and write the report. The model is not changed.

    Args:
        images: Paths, PIL images or uint8 arrays, which the model did not learn from.
        labels: For each image, a name or a position in `classes`. For "multilabel", a row of 0 and
            1. For "regression", a number. Without labels, accuracy is not measured.
        classes: The names, in the order of the model's outputs.
        task: "classes", "ordinal", "multilabel" or "regression".
        returns: "logits", "probabilities", "cuts" or "value". Needed only where Foveal asks.
        masks: For each structure, such as "disc", a path, an array or None for each image.
        patients: An id for each image.
        methods: Names or method objects. By default those of `foveal run`.
        size, channels, mean, std: The model's input. By default the model's own, where it says.
            `size` is one number, or (height, width). `channels` is "rgb", "bgr" or "gray". `mean`
            and `std` are one number or three, of pixels from 0 to 1, in the order of the channels.
            What is neither given nor declared is checked, and Foveal stops if it is in doubt.
        out: The results folder. The same call resumes in it, and other weights are refused. By
            default a new temporary folder.
        preprocess: Your own function from a PIL image to the model's input, in place of `size`,
            `mean` and `std`.
        columns: Further facts on each image, such as "sex", "age", "site" or "eye". With a
            "split", only the test images are tested.
        require: The least value of a metric, or the answer to a question, as in
            {"sensitivity": 0.85, "shortcut": "no"}. The result's `passed` says whether all hold.
        ratings: A reader study of these maps.
        decisions: A study of decisions with this model's advice, or its long table.
        settings: Other settings of a study file, such as {"trust": {"known_answer": False}}.
            "dataset" has those of the images, such as {"dataset": {"crop": {"top": 0.08}}}.
        layer: The dotted name of the module that CAMs read. By default the architecture's own.
        output: Where the model returns several tensors, the position or key of the logits.
        device: By default the one that the model is on.
        progress: False prints nothing.
        show_names: True names files and patients in the report, which is then not for mailing.
    """
    reporter = reporter_for_python(show_names=show_names) if progress else Reporter()
    # The caller's random numbers go on as if nothing had happened.
    with (
        torch.random.fork_rng(devices=[]),
        torch.inference_mode(False),
        explaining_disk_errors(),
        how_to.advising_in_python(),
    ):
        extra = _checked(settings or {})
        extra["require"] = read_requirements(require or {})
        if not (listed := one_for_each("images", images)):
            raise FovealError("images is empty. Give paths, PIL images or arrays.")
        own = ModelInMemory(model, device=device, output=output, returns=returns)
        labels = list(labels) if hasattr(labels, "__next__") else labels
        task = task or extra.get("task", {}).get("kind")
        classes = None if classes is None else one_for_each("classes", classes)
        task = task or implied_kind(returns, classes)
        kind = kind_of(labels, task or (own.card.own_task.kind if own.card else None), len(listed))
        expected = task_named(kind) if kind else DEFAULT_TASK
        check_returns(returns, expected.kind)
        entries = _method_entries(methods)
        folder = Path(out).expanduser() if out else Path(tempfile.mkdtemp(prefix="foveal-"))
        check_folder_for_audit(folder, own)
        saved = SavedInputs(folder)
        of_data = dict(extra.pop("dataset", {}))
        data = validated(DatasetSettings, of_data | {"source": folder})
        coded = data.mask_codes or {}
        root, records = list_images(listed, masks, patients, columns, saved, coded)
        records = [data.applied_to(record) for record in records]

        given = given_input(size, channels, mean, std)
        steps = extra.pop("preprocessing", {})
        if preprocess is None:
            validated(Preprocessing, steps)
            feeding = by_foveal(own, records, steps | given)
        elif steps:
            raise FovealError("preprocess replaces the settings under 'preprocessing'. Give one.")
        else:
            # Checked now, because the function's results may take the place of the files.
            feeding = by_function(own, data.checked(records), given, preprocess, saved, reporter)
        own.feed(feeding.inputs)
        named = {entry["name"].partition("@")[0] for entry in entries}
        own.examine(feeding.first_inputs(), expected, [METHODS[n] for n in METHODS if n in named])
        if own.width == 1 and labels is None and not (kind or classes):
            own.refuse_regressor(feeding.first_inputs(BATCH_SIZE))

        read = read_labels(labels, kind, _classes(own, classes, kind), len(listed), own.width)
        written: dict[str, Any] = {
            "datasets": [{"source": root, "name": records[0].dataset} | of_data],
            "device": own.device,
            "task": task_section(kind, read, own.width, _known_grades(own, read, extra)),
            "heatmaps": {"layer": layer} | ({"methods": entries} if entries else {}),
            "model": _model_section(own, read),
        }
        attached = {"ratings": ratings, "decisions": decisions}
        written["model"] |= {key: str(path) for key, path in attached.items() if path}
        study = resolve(merged(written, extra), Path())
        fed = study.models[0].model_copy(update={"preprocessing": feeding.inputs.steps})
        listing = _listing(feeding.records, read, feeding.notes, patients is not None)
        study = study.model_copy(update={"models": (fed,), "show_names": show_names})
        stored = run_study(study, folder, reporter, given=FromPython(listing, own))
    saved.keep_only(listing.records)
    result = open_results(folder, show_names=show_names)
    if reporter.console:
        reporter.say(f"\n{findings_text(stored)}")
    elif study.report:
        reporter.say(f"Report: {private(result.report)}")
    if study.require:
        reporter.say(gate_text(MailedStudy(stored, show_names=show_names)))
    return result


def _checked(settings: Mapping[str, Any]) -> dict[str, Any]:
    for key in (key for key in _SECTIONS if not isinstance(settings.get(key, {}), Mapping)):
        raise FovealError(f'settings["{key}"] must be a dictionary of the keys in [{key}].')
    model, dataset = settings.get("model", ()), settings.get("dataset", ())
    for keys, known in ((settings, _SETTINGS), (model, _OF_MODEL), (dataset, _OF_DATASET)):
        if wrong := [key for key in keys if key not in known]:
            raise FovealError(f"settings cannot hold '{wrong[0]}' there. Use {', '.join(known)}.")
    return dict(settings)


def _method_entries(methods: Sequence[str | Method] | str | Method | None) -> list[dict[str, Any]]:
    if methods is None:
        return []
    entries = []
    for given in [methods] if isinstance(methods, str | Method) else methods:
        if isinstance(given, str):
            entries.append({"name": given})
        elif METHODS.get((method := as_method(given)).name) is type(method):
            options = {key: value for key, value in vars(method).items() if value is not None}
            entries.append({"name": method.name} | options)
        else:
            raise FovealError(f"Register '{method.name}' first, with foveal.register_method.")
    if not entries:
        raise FovealError("methods is empty. Name at least one, such as 'grad-cam'.")
    return entries


def _classes(model: ModelInMemory, given: Sequence[str] | None, kind: str) -> Sequence[str]:
    if given is not None:
        return [cell("A class", name) for name in given]
    if model.card:
        return model.card.classes
    return [] if kind == Regression.kind else model.network.class_names(model.width)


def _model_section(model: ModelInMemory, labels: Labels) -> dict[str, Any]:
    section: dict[str, Any] = {
        "name": re.sub(r"[^\w+-]", "-", model.name.partition(".")[0].rpartition("/")[2])[:80],
        "backbone": IN_MEMORY + model.name,
        "classes": labels.classes,
    }
    if model.card and isinstance(trained := model.card.own_task, Regression):
        section |= {"label_mean": trained.offset, "label_std": trained.scale}
    return section


def _known_grades(model: ModelInMemory, labels: Labels, extra: dict[str, Any]) -> Sequence[str]:
    """Return the grades in the order that the settings give, or that a Foveal model has learned."""
    trained = model.card.own_task if model.card else None
    learned = trained.grades if isinstance(trained, Ordinal) else ()
    given = extra.get("task", {}).get("grades")
    return given or (learned if set(learned) == set(labels.classes) else ())


def _listing(records: list[Record], labels: Labels, notes: list[str], has_ids: bool) -> Listing:
    findings = labels.findings or [{}] * len(records)
    rows = zip(records, labels.cells, findings, strict=True)
    listing = Listing("the images that were given", notes=[*notes, *labels.notes])
    listing.patients_declared = has_ids
    listing.records = [replace(one, label=label, findings=own) for one, label, own in rows]
    if any(labels.cells):
        lacking = [record.origin for record in listing.records if not record.label]
        listing.notes += counted(lacking, "images have no label, and are left out")
    else:
        listing.no_labels = "No labels were given."
    take_eyes_and_splits(listing, list(listing.records[0].columns) if listing.records else [])
    return with_named_patients(listing, is_manifest=True)
