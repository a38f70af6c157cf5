"""Turn a study's heatmap settings into the methods and controls to draw."""

from dataclasses import dataclass, fields, replace

from foveal.errors import FovealError
from foveal.heatmaps.controls import Control
from foveal.heatmaps.method import Method
from foveal.heatmaps.registry import method_named
from foveal.heatmaps.settings import HeatmapSettings, Sample
from foveal.store.folder import STAMP


@dataclass(frozen=True)
class ChosenMethod:
    key: str
    method: Method
    is_control: bool
    explained: Sample


def chosen_methods(
    settings: HeatmapSettings, seed: int, *, with_network: bool = True
) -> list[ChosenMethod]:
    """Return the study's methods and then its controls, and refuse unknown names and options."""
    chosen: dict[str, ChosenMethod] = {}
    for entry in (*(settings.methods if with_network else ()), *settings.controls):
        options = dict(entry.model_extra or {})
        method = method_named(entry.name, options)
        if not with_network and (method.needs or not isinstance(method, Control)):
            continue  # there is no network to draw it with
        if "seed" in {option.name for option in fields(method)}:
            method = method_named(entry.name, {"seed": seed} | options)
        key = entry.key or entry.name
        if key.casefold() == STAMP:
            raise FovealError(
                f"The name '{key}' is reserved in results folders. Choose another key."
            )
        method = replace(method, key=key, layer=method.layer or settings.layer)
        is_control = isinstance(method, Control) or entry in settings.controls
        found = ChosenMethod(key, method, is_control, settings.sample_of(entry))
        # On Windows and macOS, names that differ only in case are one folder.
        if chosen.setdefault(key.casefold(), found) != found:
            raise FovealError(f"Two methods would both be called '{key}'. Give one of them a key.")
    return sorted(chosen.values(), key=lambda found: found.is_control)
