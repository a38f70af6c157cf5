"""Find a model's weights in a checkpoint, load them strictly, and say what was taken and left."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from torch import Tensor, nn

from foveal import how_to
from foveal.errors import FovealError
from foveal.models.assumptions import NOT_TAKEN
from foveal.models.gray import first_convolution
from foveal.models.tensor_files import Place, read_tensors

_NESTS = ("state_dict", "model_state_dict", "model", "net", "module")
_WRAPPERS = ("module", "_orig_mod")
_AVERAGED = re.compile(r"(?<![a-z])(ema|swa|avg|averaged)(?![a-z])", re.IGNORECASE)
#: Parts of a trainer that no prediction passes through.
_FOR_TRAINING = re.compile(
    r"criterion|loss|class_weight|pos_weight|metric|n_averaged|mask_token|^decoder_|(^|_)ema(_|$)",
    re.IGNORECASE,
)
#: Parts for an earlier task, which a new head replaces.
_FOR_OLD_TASK = re.compile(r"head|^fc$|classifier|decoder|projector|predictor")
_POSITIONS = ("pos_embed", "pos_embedding", "position_embeddings")
#: As a key, this names the weights that are not averaged, which may lie under no key at all.
_PLAIN = "plain"
_KEY_OPTION = "weights_key (--weights-key in `foveal explain`)"


class WeightsFile:
    """`key` names the part of the file to take, where it holds several networks."""

    def __init__(self, path: Path, key: str = "") -> None:
        self.path, self.key = path, _plain([key])
        self.places: dict[str, Place] = {}
        self.tensors: dict[str, Tensor] = {}
        tensors, self.arguments = read_tensors(path)
        for place, tensor in tensors.items():
            self.places[_plain(place)], self.tensors[_plain(place)] = place, tensor

    def outputs(self, model: nn.Module, head: str) -> int | None:
        """Count the outputs that the file gives this layer of the model."""
        weight = self._stored(model, f"{head}.weight")
        return None if weight is None else len(weight)

    def is_gray(self, model: nn.Module, *, starts_training: bool = False) -> bool:
        """Say whether the file's first layer takes one channel."""
        first = first_convolution(model)
        names = (name for name, module in model.named_modules() if module is first)
        weight = self._stored(model, f"{next(names, '')}.weight", starts_training=starts_training)
        return weight is not None and weight.ndim == 4 and weight.shape[1] == 1

    def size(self, model: nn.Module) -> int | None:
        """Return the side of the square that the position embedding of a ViT from timm is for."""
        patch = getattr(getattr(model, "patch_embed", None), "patch_size", None)
        if not patch or (positions := self._stored(model, "pos_embed")) is None:
            return None
        side = math.isqrt(count := positions.shape[1])
        is_square = positions.ndim == 3 and count - side**2 <= getattr(
            model, "num_prefix_tokens", 0
        )
        return side * patch[0] if is_square else None

    def load(self, model: nn.Module, *, new_heads: Collection[str] = ()) -> str:
        """Load every weight but those of `new_heads`. Returns what was done, in sentences."""
        own, starts = model.state_dict(), bool(new_heads)
        prefix, rivals = self._choose(model, starts_training=starts)
        names = {key: prefix + _plain([key]) for key in own}
        fresh = {key for key in own if key.rpartition(".")[0] in new_heads}
        # A ViT that is fine-tuned on the mean of its patches gets a new last norm.
        new_norm = starts and "fc_norm.weight" in own and f"{prefix}norm.weight" in self.tensors
        fresh |= {key for key in own if new_norm and key.startswith("fc_norm.")}
        taken = {
            k: self.tensors[n] for k, n in names.items() if n in self.tensors and k not in fresh
        }
        used, resized = {names[key] for key in taken}, _resize_positions(taken, model)
        left = [name for name in self.tensors if name not in used and not name.startswith(rivals)]
        # Some buffers are recomputed, not loaded.
        known = {*names.values(), *(prefix + _plain([name]) for name, _ in model.named_buffers())}
        known |= {f"{prefix}norm.{part}" for part in ("weight", "bias") if new_norm}
        homes = {self.places[name][:-1] for name in used}
        beside = [name for name in left if self.places[name][:-1] in homes]
        misfits = {
            # Older checkpoints lack the counter, which no prediction depends on.
            "missing": [
                key
                for key in own
                if key not in taken and key not in fresh and not key.endswith("num_batches_tracked")
            ],
            "unexpected": [
                name.removeprefix(prefix)
                for name in beside
                if name not in known and self._may_matter(name, prefix, starts_training=starts)
            ],
            "of another shape": [
                f"{key} is {tuple(value.shape)}, not {tuple(own[key].shape)}"
                for key, value in taken.items()
                if value.shape != own[key].shape
            ],
        }
        if any(misfits.values()):
            raise self._misfit(model, misfits, prefix)
        model.load_state_dict(own | taken)
        said = [self._taken(prefix, starts_training=starts), *map(_not_taken, rivals), *resized]
        unused = [name for name in beside if name not in known or starts]
        unused += [name for name in left if name.endswith(".weight") and name not in known]
        if parts := _parts(unused, prefix):
            said.append(f"These parts of the file were not used: {parts}.")
        if new_norm:
            said.append("The last norm (fc_norm) was newly initialized.")
        return " ".join(said)

    def _stored(
        self, model: nn.Module, key: str, *, starts_training: bool = False
    ) -> Tensor | None:
        prefix, _ = self._choose(model, starts_training=starts_training)
        return self.tensors.get(prefix + _plain([key]))

    def _choose(self, model: nn.Module, *, starts_training: bool) -> tuple[str, tuple[str, ...]]:
        """Return the prefix of the model's weights, and those of other networks that fit too."""
        wanted = {_plain([key]) for key in model.state_dict()}
        found = defaultdict[str, set[str]](set)
        for name in self.tensors:
            for cut in [0, *(dot.end() for dot in re.finditer(r"\.", name))]:
                if name[cut:] in wanted:
                    found[name[:cut]].add(name[cut:])
        learned = {_plain([name]) for name, _ in model.named_parameters()}
        most = max((len(keys & learned) for keys in found.values()), default=0)
        fitting = [prefix for prefix, keys in found.items() if len(keys & learned) == most] or [""]
        best = [prefix for prefix in fitting if not self.key or f".{self.key}." in f".{prefix}"]
        if not best and self.key == _PLAIN:
            best = [prefix for prefix in fitting if not _AVERAGED.search(prefix)]
        if not best:
            raise FovealError(
                f"{self.path} has no weights for this model under '{self.key}'. "
                + (f"They are under {_listed(fitting)}." if all(fitting) else "Remove weights_key.")
            )
        for nest in _NESTS:
            best = [prefix for prefix in best if prefix.partition(".")[0] == nest] or best
        best = [prefix for prefix in best if not _AVERAGED.search(prefix)] or best
        if starts_training:  # the teacher is what DINO and its like publish
            best = [prefix for prefix in best if "teacher" in prefix] or best
        first, keys = best[0], found[best[0]] & learned
        if most == len(learned) or (starts_training and 2 * most > len(learned)):
            others = [
                other
                for other in fitting
                if found[other] >= keys
                and not all(self.tensors[first + k].equal(self.tensors[other + k]) for k in keys)
            ]
            if set(others) & set(best):
                raise FovealError(
                    f"{self.path} holds several networks that fit: {_listed(best)}. "
                    f"Name one as {_KEY_OPTION}."
                )
            if not (self.key or starts_training):
                self._refuse_to_guess([first, *others])
        return first, tuple(prefix for prefix in fitting if not first.startswith(prefix))

    def _refuse_to_guess(self, prefixes: list[str]) -> None:
        """Stop at plain and averaged weights that differ. Trainers test now one, now the other."""
        averaged = [prefix for prefix in prefixes if _AVERAGED.search(prefix)]
        if averaged and (plain := [prefix for prefix in prefixes if prefix not in averaged]):
            lines = (
                f"\nFor the {kind} ones:\n" + how_to.to_paste(weights_key=own[0][:-1] or _PLAIN)
                for kind, own in {"plain": plain, "averaged (EMA)": averaged}.items()
            )
            raise FovealError(
                f"{self.path} holds both plain and averaged weights, and they differ. Say which "
                f"your model uses, by adding one of these {how_to.where_to_paste()}."
                + "".join(lines)
            )

    def _may_matter(self, name: str, prefix: str, *, starts_training: bool) -> bool:
        """Say whether the saved network may have used this weight, which the model lacks."""
        named = self.key and f".{prefix}".endswith(f".{self.key}.")
        if not name.startswith(prefix) and (starts_training or named):
            return False
        part = _part(name, prefix)
        return not (_FOR_TRAINING.search(part) or (starts_training and _FOR_OLD_TASK.search(part)))

    def _taken(self, prefix: str, *, starts_training: bool) -> str:
        # Lightning's WeightAveraging puts the averaged weights in the place of the plain ones.
        moved = prefix.startswith("state_dict.") and any(
            place[0] == "current_model_state" for place in self.places.values()
        )
        kind = "averaged (EMA) weights" if moved or _AVERAGED.search(prefix) else "weights"
        where = f"under {_listed([prefix])} in" if prefix else "in"
        if starts_training:
            return f"Training started from the {kind} {where} {self.path.name}, with a new head."
        return f"The model has the {kind} {where} {self.path.name}."

    def _misfit(self, model: nn.Module, misfits: dict[str, list[str]], prefix: str) -> FovealError:
        found = [f"{len(keys)} {kind} ({keys[0]})" for kind, keys in misfits.items() if keys]
        remedy = "Check the backbone, its options, the head, the size and the number of classes."
        if "fc_norm.weight" in misfits["unexpected"]:
            remedy = (
                "This ViT reads the mean of its patches, as a fine-tuned RETFound does. Set "
                'backbone_options = { global_pool = "avg" }, or in `foveal explain` '
                "--backbone-option global_pool=avg."
            )
        elif len(found) == 1 and prefix and set(misfits["unexpected"]) & set(self.tensors):
            remedy = (
                "Foveal cannot run these further parts. If the prediction does not use them, give "
                f"{_listed([prefix])} as {_KEY_OPTION}. If it does, build the model in Python and "
                "pass it to foveal.explain."
            )
        return FovealError(
            f"The weights in {self.path} do not fit {type(model).__name__}: {'; '.join(found)}. "
            + remedy
        )


def _plain(place: Iterable[str]) -> str:
    """Return a dotted name without what wrappers for parallelism or compilation add."""
    return ".".join(part for part in ".".join(place).split(".") if part not in _WRAPPERS)


def _part(name: str, prefix: str) -> str:
    """Return the first word of the name that the prefix does not have."""
    words, shared = name.split("."), prefix.split(".")
    return next((w for w, s in zip(words, shared, strict=False) if w != s), words[-1])


def _parts(names: Iterable[str], prefix: str) -> str:
    return ", ".join(dict.fromkeys(_part(name, prefix) for name in names))


def _listed(prefixes: Iterable[str]) -> str:
    return " and ".join(f"'{prefix.rstrip('.')}'" for prefix in prefixes)


def _not_taken(prefix: str) -> str:
    kind = "averaged (EMA)" if _AVERAGED.search(prefix) else "other"
    return f"The {kind} weights under {_listed([prefix])} {NOT_TAKEN}."


def _resize_positions(taken: dict[str, Tensor], model: nn.Module) -> list[str]:
    """Fit a ViT's position embedding from a square of patches to the model's grid, in place."""
    own, grid = model.state_dict(), getattr(getattr(model, "patch_embed", None), "grid_size", None)
    for key in (key for key in taken if key.endswith(_POSITIONS)):
        old, new = taken[key].shape, own[key].shape
        if len(old) != 3 or old == new or old[::2] != new[::2]:
            continue
        for extra in range(min(9, old[1], new[1])):  # the class token and the like
            before = math.isqrt(old[1] - extra)
            rows, columns = grid or (math.isqrt(new[1] - extra),) * 2
            if (before**2 + extra, rows * columns + extra) == (old[1], new[1]):
                after = [rows, columns]
                from timm.layers import resample_abs_pos_embed

                taken[key] = resample_abs_pos_embed(taken[key], after, [before] * 2, extra)
                return [
                    f"The weights were trained at another picture size, so the position embedding "
                    f"was resized from {before} x {before} to {rows} x {columns} patches."
                ]
    return []
