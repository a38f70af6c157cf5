"""Which heatmap methods fit each test architecture, with options that make them quick."""

from architectures import CONVOLUTIONAL, SWINS

import foveal
from foveal.heatmaps.registry import METHODS

ON_BLOCKS = ["self-attention", "el-gwaa", "rollout", "trast", "trast-layered"]
ON_BLOCKS += ["cgfm-layered", "cgfm-product", "cgfm-weighted", "legrad"]
GUIDED = ["guided-backprop", "guided-grad-cam"]
QUICK = {
    "score-cam": foveal.ScoreCAM(channels=4),
    "score-cam-fast": foveal.FastScoreCAM(tolerance=0.99),
    "integrated-gradients": foveal.IntegratedGradients(steps=2),
    "occlusion": foveal.Occlusion(cells=3, window=1),
    "mask-search": foveal.MaskSearch(budget=8, cells=4),
    "smoothgrad": foveal.SmoothGrad(samples=2),
    "untrained": foveal.Untrained(networks=1),
}


def fitting(name):
    refused = ON_BLOCKS if name in CONVOLUTIONAL else ["rollout", "legrad"] if name in SWINS else []
    has_relus = any(kind in name for kind in ("vgg", "resnet", "densenet"))
    refused = refused + ([] if has_relus else GUIDED)
    return [QUICK.get(method, method) for method in METHODS if method not in refused]
