"""Leave out the methods that a kind of model cannot serve, and say why."""

from collections import defaultdict

from foveal.config.settings import ModelSettings
from foveal.heatmaps.perturbation import Occlusion
from foveal.heatmaps.registry import method_named
from foveal.heatmaps.settings import MethodEntry
from foveal.models.needs import Needs, why_not
from foveal.report.wording import listed


def with_possible_methods(model: ModelSettings, gives: Needs) -> tuple[ModelSettings, list[str]]:
    """Return the settings without those methods, and a sentence for each reason.

    If no method is left, occlusion is drawn, because it needs only scores.
    """
    left_out: dict[str, list[str]] = defaultdict(list)

    def possible(entries: tuple[MethodEntry, ...]) -> tuple[MethodEntry, ...]:
        kept = []
        for entry in entries:
            if reason := why_not(method_named(entry.name).needs, gives):
                left_out[reason].append(entry.key or entry.name)
            else:
                kept.append(entry)
        return tuple(kept)

    methods, controls = possible(model.heatmaps.methods), possible(model.heatmaps.controls)
    said = [f"Left out: {listed(keys)}. {reason}" for reason, keys in left_out.items()]
    if not methods:
        methods = (MethodEntry(name=Occlusion.name),)
        said.append(f"No method was left, so {Occlusion.name} was drawn. It needs only scores.")
    gone = {key for keys in left_out.values() for key in keys}
    skip = tuple(key for key in model.trust.skip if key not in gone)
    changes = {
        "heatmaps": model.heatmaps.model_copy(update={"methods": methods, "controls": controls}),
        "trust": model.trust.model_copy(update={"skip": skip}),
    }
    return model.model_copy(update=changes), said
