"""Read a study file and lay it over its preset."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from functools import reduce
from importlib.resources import files
from pathlib import Path
from typing import Any

from foveal.config.settings import Study
from foveal.data.tables.toml_files import read_toml
from foveal.errors import FovealError, raise_all, suggest
from foveal.ingest.sources import default_name, list_source, manifest_in
from foveal.options import Place, validated

Toml = dict[str, Any]
#: Written once for all models, and open to change by each. `[model]` holds a model's other keys.
_SHARED = ("preprocessing", "splits", "training", "heatmaps", "trust")
_SECTIONS = (*_SHARED, "model", "protocols")
_ORIGINS = {"backbone", "checkpoint", "given_maps"}
_PRESETS = files("foveal.config") / "presets"


def load_study(
    source: Path,
    *,
    preset: str | None = None,
    external: Sequence[Path] = (),
    model: Toml | None = None,
) -> Study:
    """Load a study. `source` is a study file, or the data for a preset to run on as it is.

    `model` has the keys of `[model]` that the command's options set. They outrank the file.
    """
    model = model or {}
    added = [{"source": path.absolute(), "role": "external"} for path in external]
    if source.suffix.lower() != ".toml":
        if preset is None and "checkpoint" not in model and manifest_in(source):
            listed = list_source(source, dataset="").records
            preset = "own-maps" if any(record.maps for record in listed) else None
        written: Toml = {"datasets": [{"source": source}], "model": model}
        return resolve(written, Path(), preset=preset, added=added)
    written = read_toml(source, "a study file")
    try:
        return resolve(_with_options(written, model), source.parent, preset=preset, added=added)
    except (FovealError, OSError) as error:
        raise FovealError(f"{source}: {error}") from None


def _with_options(written: Toml, model: Toml) -> Toml:
    _check_layout(written)
    if "checkpoint" in model:  # it must not be called after the network that it replaces
        own = [*written.get("models", ()), written.get("model", {})]
        if not any("name" in one for one in own):
            model = model | {"name": _name_from(model)}
    if "models" not in written:
        return merged(written, {"model": model})
    if "checkpoint" in model and len(written["models"]) > 1:
        raise FovealError(
            "it has several models, and --model can stand for only one. Add the file under "
            '[[models]], as in checkpoint = "model.onnx".'
        )
    return written | {"models": [merged(entry, model) for entry in written["models"]]}


def resolve(
    written: Toml, base: Path, *, preset: str | None = None, added: Sequence[Toml] = ()
) -> Study:
    """Merge, take relative paths from `base`, and append the `added` data sets."""
    _check_layout(written)
    name = preset or written.get("preset", "quick")
    under = read_preset(name)
    joined = merged(under, written | {"preset": name})
    models = [_located(model, base) for model in _with_remedied(under, written)]
    datasets = [_dataset(dataset, base) for dataset in (*joined.get("datasets", []), *added)]
    whole = {key: value for key, value in joined.items() if key not in _SECTIONS}
    study = validated(Study, whole | {"models": models, "datasets": datasets}, shorten=_as_written)
    for kind, entries in (("models", study.models), ("datasets", study.datasets)):
        names = [entry.name.casefold() for entry in entries]
        if twice := [name for name in names if names.count(name) > 1]:
            raise FovealError(f"two {kind} are called '{twice[0]}'. Give each a name of its own.")
    return study


def read_preset(name: str) -> Toml:
    known = sorted(file.name.removesuffix(".toml") for file in _PRESETS.iterdir())
    if name not in known:
        raise FovealError(f"There is no preset '{name}'. {suggest(str(name), known)}")
    return tomllib.loads((_PRESETS / f"{name}.toml").read_text(encoding="utf-8"))


def _check_layout(written: Toml) -> None:
    if isinstance(version := written.get("format_version"), int) and version > 1:
        raise FovealError("it was written for a newer Foveal. Upgrade Foveal to run it.")
    known = [*Study.model_fields, *_SECTIONS]
    raise_all(
        [f"unknown key '{key}'. {suggest(key, known)}" for key in written if key not in known]
    )
    for key in ("models", "datasets"):
        entries = written.get(key, [])
        if not isinstance(entries, list) or not all(isinstance(e, dict) for e in entries):
            raise FovealError(f"start each entry of {key} with the line [[{key}]].")
    for key in _SECTIONS:
        if not isinstance(written.get(key, {}), dict):
            raise FovealError(f"{key} is a section. Start it with the line [{key}].")
    if not all(isinstance(entry, dict) for entry in written.get("protocols", {}).values()):
        raise FovealError("start each protocol with a line such as [protocols.full.training].")


def _with_remedied(preset: Toml, written: Toml) -> list[Toml]:
    """Return the models, and then those that start from another's settings.

    These never replace the preset's models, so they can be pasted into any study file.
    """
    entries = written.get("models", [])
    if entries and (plain := [entry for entry in entries if "remedy_for" not in entry]):
        written = written | {"models": plain}
    elif entries:
        written = {key: value for key, value in written.items() if key != "models"}
    models = list(_models(preset, written))
    for entry in (entry for entry in entries if "remedy_for" in entry):
        named, name = {model["name"]: model for model in models}, str(entry["remedy_for"])
        if name not in named:
            raise FovealError(f"remedy_for: there is no model '{name}'. {suggest(name, named)}")
        if {"checkpoint", "given_maps"} & {*named[name], *entry}:
            raise FovealError(
                f"remedy_for: Foveal does not train '{name}', so it cannot train it again with a "
                "remedy. Give that model a backbone in place of its checkpoint or its maps."
            )
        own = {k: v for k, v in named[name].items() if k not in ("ratings", "decisions")}
        models.append(merged(own, {"name": f"{name}-remedied"} | entry))
    return models


def _models(preset: Toml, written: Toml) -> Iterator[Toml]:
    """Yield each model under each of its protocols. Whatever the file says outranks the preset."""
    known, used = [*preset.get("protocols", {}), *written.get("protocols", {})], set()
    for theirs, ours in _paired(preset["models"], written):
        plain = merged(_layers(preset, "", theirs), _layers(written, "", ours))
        name = plain.get("name") or _name_from(plain)
        protocols = _protocols(plain, known)
        used |= set(protocols)
        if len(protocols) > 1 and "scheme" in _layers(written, "", ours).get("splits", {}):
            raise FovealError(
                "splits.scheme would give the same splits to the protocols "
                f"{', '.join(protocols)}. Choose one, "
                f'as in protocol = "{protocols[-1]}" under [model].'
            )
        for protocol in protocols:
            model = merged(_layers(preset, protocol, theirs), _layers(written, protocol, ours))
            full_name = f"{name}-{protocol}" if len(protocols) > 1 else name
            yield model | {"name": full_name, "protocol": protocol}
    for unused in set(known) - used - set(preset.get("protocols", {})):
        hint = suggest(unused, used) if used - {""} else "Name it under [model]."
        raise FovealError(f"no model has the protocol '{unused}'. {hint}")


def _paired(presets: list[Toml], written: Toml) -> Iterator[tuple[Toml, Toml]]:
    """Yield each model after the preset's model that it starts from.

    No name may describe another network.
    """
    shared = written.get("model", {})
    if "models" not in written and not _ORIGINS & set(shared):
        yield from ((model, {}) for model in presets)
        return
    named = {model["name"]: model for model in presets if "name" in model}
    for model in written.get("models", [{}]):
        name = str((shared | model).get("name", ""))
        if name in named or _ORIGINS & {*model, *shared}:
            yield named.get(name, {}), model
        elif not name and len(presets) == 1:
            yield presets[0], model
        else:
            hint = f" Or name one of the preset's. {suggest(name, named)}" if named else ""
            raise FovealError(f"the model '{name}' has no backbone. Add one.{hint}")


def _layers(file: Toml, protocol: str, model: Toml) -> Toml:
    shared = {section: file.get(section, {}) for section in _SHARED}
    own = file.get("protocols", {}).get(protocol, {})
    return reduce(merged, [shared, file.get("model", {}), own, model])


def _protocols(model: Toml, known: list[str]) -> list[str]:
    given = model.get("protocol", [])
    names = given if isinstance(given, list) else [given]
    for name in names:
        if name not in known:
            hint = suggest(str(name), known) if known else f"Define it as [protocols.{name}]."
            raise FovealError(f"there is no protocol '{name}'. {hint}")
    trains = "checkpoint" not in model and "given_maps" not in model
    return names if names and trains else [""]


def merged(under: Toml, over: Toml) -> Toml:
    """Lay one table over another, key by key.

    Any other value, also a list, replaces the one under it.
    """
    nested = [k for k in over if isinstance(over[k], dict) and isinstance(under.get(k), dict)]
    return under | over | {key: merged(under[key], over[key]) for key in nested}


def _name_from(model: Toml) -> str:
    origin = str(model.get("backbone", model.get("checkpoint", "own-maps")))
    last = re.split(r"[/\\:]", origin.rstrip("/\\"))[-1]
    return re.sub(r"[^\w+-]", "-", last.partition(".")[0]) or "model"


def _located(model: Toml, base: Path) -> Toml:
    for key in ("weights", "checkpoint", "backbone", "ratings", "decisions"):
        if isinstance(value := model.get(key), str) and value not in ("pretrained", "random"):
            path = _path(value, base)
            if key != "backbone" or (path / "config.json").is_file():
                model[key] = str(path.resolve())
    return model


def _dataset(dataset: Toml, base: Path) -> Toml:
    if not isinstance(dataset.get("source"), str | Path):
        return dataset
    source = _path(dataset["source"], base)
    return {"name": default_name(source)} | dataset | {"source": source}


def _path(written: str | Path, base: Path) -> Path:
    if "\0" in str(written):
        raise FovealError(
            f"{written!r} is not a valid path. Inside double quotes, write / in place of each "
            "backslash."
        )
    try:
        return base / Path(written).expanduser()
    except RuntimeError:  # "~name" is nobody's home, so it is a folder's name
        return base / written


def _as_written(place: Place) -> Place:
    """Shorten the place of an error to how it was likely written.

    A shared section is usually written once, not under each model.
    """
    return place[2:] if len(place) > 2 and place[0] == "models" and place[2] in _SHARED else place
