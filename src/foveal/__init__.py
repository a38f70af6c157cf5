"""Does a retinal image classifier look where a clinician would, and which heatmap shows it?

Public names load on first use, so that `import foveal` does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from foveal.api.audit import audit as audit
    from foveal.api.compare import compare as compare
    from foveal.api.explain import explain as explain
    from foveal.api.results import open_results as open_results
    from foveal.api.segment import segment as segment
    from foveal.errors import FovealError as FovealError
    from foveal.evidence.anatomy.align import align as align
    from foveal.evidence.faithfulness.measure import faithfulness as faithfulness
    from foveal.rating.analysis.analyze import analyze_ratings as analyze_ratings
    from foveal.rating.decisions.analyze import analyze_decisions as analyze_decisions

_PUBLIC = {
    "api.audit": ["audit"],
    "api.compare": ["compare"],
    "api.explain": ["explain"],
    "api.results": ["open_results"],
    "api.segment": ["segment"],
    "errors": ["FovealError"],
    "evidence.anatomy.align": ["align"],
    "evidence.faithfulness.measure": ["faithfulness"],
    "rating.analysis.analyze": ["analyze_ratings"],
    "rating.decisions.analyze": ["analyze_decisions"],
    "heatmaps.cams": ["GradCAM", "GradCAMPlusPlus", "XGradCAM", "HiResCAM", "LayerCAM", "EigenCAM"],
    "heatmaps.perturbation": ["IntegratedGradients", "Occlusion"],
    "heatmaps.mask_search": ["MaskSearch"],
    "heatmaps.score_cam": ["ScoreCAM"],
    "heatmaps.score_cam_fast": ["FastScoreCAM"],
    "heatmaps.attention": ["SelfAttention", "ELGWAA", "Rollout"],
    "heatmaps.saliency": ["GuidedBackprop", "GuidedGradCAM", "SmoothGrad"],
    "heatmaps.legrad": ["LeGrad"],
    "heatmaps.tokens": ["TRAST", "TRASTLayered", "CGFMLayered", "CGFMProduct", "CGFMWeighted"],
    "heatmaps.controls": ["Center", "Brightness", "Edges", "Random", "Untrained"],
    "heatmaps.method": ["Method"],
    "heatmaps.registry": ["register_method"],
    "edits.edit": ["Unfit"],
    "edits.signs.register": ["register_sign"],
    "edits.signs.sign": ["Sign"],
    "models.families": ["register_family"],
    "models.families.base": ["Family"],
    "models.needs": ["Needs"],
    "models.recording": ["Block"],
    "models.files": ["load_model"],
}
_HOME = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = list(_HOME)


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module 'foveal' has no attribute {name!r}")
    return getattr(import_module(f"foveal.{_HOME[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOME, "__version__"]
