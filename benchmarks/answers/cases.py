"""Make a kind's pictures and its model."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from PIL import Image

from . import networks
from .drawing import Canvas
from .eyes import Eye, Pools
from .kind import Kind
from .networks import SIZE, Network

#: A hand-built model's scale and threshold are set on this many eyes, with labels of their own.
_TO_CALIBRATE = 30


@dataclass(frozen=True)
class Case:
    eye: Eye
    is_sick: bool
    #: Which of the kind's things it has.
    has: tuple[bool, ...]
    pixels: np.ndarray
    masks: dict[str, np.ndarray]


def eyes_of(kind: Kind, pools: Pools, count: int) -> list[Eye]:
    return list(islice(pools.eyes(kind.pool, kind.seed), count))


def dealt(kind: Kind, eyes: list[Eye], seed: int) -> list[Case]:
    """Deal the labels and the things at random, in the kind's shares as nearly as possible."""
    rng = np.random.default_rng([kind.seed, seed])
    is_sick = rng.permutation(len(eyes)) < round(kind.sick * len(eyes))
    has = np.zeros((len(eyes), len(kind.things)), bool)
    for k, thing in enumerate(kind.things):
        for group, share in zip((is_sick, ~is_sick), thing.shares, strict=True):
            has[group, k] = rng.permutation(group.sum()) < round(share * group.sum())
    seeds = rng.integers(2**32, size=len(eyes))
    return [drawn(kind, *row) for row in zip(eyes, is_sick, has, seeds, strict=True)]


def drawn(kind: Kind, eye: Eye, is_sick: bool, has, seed: int) -> Case:
    canvas = Canvas(eye.pixels.astype(np.float64), dict(eye.masks), np.random.default_rng(seed))
    kind.prepare(canvas)
    for k, (thing, is_there) in enumerate(zip(kind.things, has, strict=True)):
        canvas.rng = np.random.default_rng([seed, k])
        (thing.draw if is_there else thing.otherwise)(canvas)
    pixels = canvas.pixels.round().clip(0, 255).astype(np.uint8)
    return Case(eye, bool(is_sick), tuple(has), pixels, canvas.masks)


def twins(kind: Kind, eyes: list[Eye], k: int) -> list[torch.Tensor]:
    """Return the same pictures with and without the kind's thing number `k`."""
    alone = np.arange(len(kind.things)) == k
    return [
        inputs([drawn(kind, eye, False, alone & is_there, n) for n, eye in enumerate(eyes)])
        for is_there in (True, False)
    ]


def inputs(cases: list[Case]) -> torch.Tensor:
    small = [Image.fromarray(case.pixels).resize((SIZE, SIZE), Image.BILINEAR) for case in cases]
    return torch.tensor(np.stack(small)).permute(0, 3, 1, 2) / 255


@torch.no_grad()
def log_odds(network: Network, pictures: torch.Tensor) -> np.ndarray:
    return network(pictures).diff().numpy()[:, 0]


def model_of(kind: Kind, pools: Pools) -> Network:
    if kind.model == "trained":
        return _trained(kind, pools)
    eyes = eyes_of(kind, pools, _TO_CALIBRATE)
    cases = [case for seed in (1001, 1002) for case in dealt(kind, eyes, seed)]
    network, weights = (_random if kind.model == "random" else _built)(kind, eyes)
    weights *= kind.model != "constant"
    network.set_head(weights, 0)
    scores, is_sick = log_odds(network, inputs(cases)), np.array([c.is_sick for c in cases])
    middle = (np.quantile(scores[is_sick], 0.25) + np.quantile(scores[~is_sick], 0.75)) / 2
    network.set_head(weights * kind.scale, kind.offset - middle * kind.scale)
    return network


@torch.no_grad()
def _built(kind: Kind, eyes: list[Eye]) -> tuple[Network, np.ndarray]:
    """Weigh each filter so that its thing adds the log-odds that the kind asks for."""
    seen = [
        (k, one, thing.weight / (2 if thing.otherwise_seen_by else 1))
        for k, thing in enumerate(kind.things)
        for one in filter(None, (thing.seen_by, thing.otherwise_seen_by))
    ]
    network, weights = networks.built([one for _, one, _ in seen]), []
    for channel, (k, _, weight) in enumerate(seen):
        with_it, without = map(network.features, twins(kind, eyes, k))
        weights.append(weight / (with_it - without)[:, channel].mean().item())
    return network, np.array(weights)


@torch.no_grad()
def _random(kind: Kind, eyes: list[Eye]) -> tuple[Network, np.ndarray]:
    network = networks.untrained(kind.seed)
    spread = log_odds(network, inputs(dealt(kind, eyes, 0))).std()
    return network, network.head.weight.diff(dim=0)[0].numpy() * 2 / spread


def _trained(kind: Kind, pools: Pools) -> Network:
    network, path = networks.untrained(kind.seed), pools.cache / "networks" / f"{kind.name}.pt"
    if not path.exists():
        eyes = list(pools.eyes(kind.learns_from, 0))
        cases = [case for seed in range(2001, 2005) for case in dealt(kind, eyes, seed)]
        networks.train(network, inputs(cases), torch.tensor([int(c.is_sick) for c in cases]))
        path.parent.mkdir(parents=True, exist_ok=True)
        torch.save(network.state_dict(), path)
    network.load_state_dict(torch.load(path))
    return network
