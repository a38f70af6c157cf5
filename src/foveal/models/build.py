"""Build a classifier from timm, torchvision or `transformers`."""

from pathlib import Path
from typing import Any

import torch
from torch import nn

from foveal.errors import FovealError, missing_extra, suggest
from foveal.models import assumptions
from foveal.models.card import Architecture, ModelCard
from foveal.models.declared import Source, declared_by, given_in
from foveal.models.gray import take_one_channel
from foveal.models.heads import deepen_head, head_names, replace_heads
from foveal.models.inputs import InputSpec
from foveal.models.saved_input import of_timm
from foveal.models.weights import WeightsFile

_TORCHVISION = "torchvision:"
#: These rescale their input once more if they are built with pretrained weights, and else do not.
RESCALING = "torchvision:inception_v3", "torchvision:googlenet"


def build(
    card: ModelCard, *, weights: str = "random", weights_key: str = "", own_head: bool = False
) -> nn.Module:
    """Build the card's network, with a new head unless `own_head`.

    `weights` is "pretrained", "random" or a file. The model carries the card, completed by what
    its backbone declares, as `foveal_card`.
    """
    name = card.architecture.backbone
    if card.architecture.is_in_memory:
        raise FovealError(
            f"Foveal cannot build '{name}'. That model was given to foveal.audit, which stores its "
            "weights but not its code. Build it with your own code, and load the weights with "
            "model.load_state_dict(safetensors.torch.load_file(PATH))."
        )
    pretrained = weights == "pretrained"
    outputs = None if own_head else card.outputs or len(card.classes)
    if own_head and card.architecture.head_hidden:
        raise FovealError(
            f"'{name}' brings its trained head, which head_hidden would replace with a random "
            "one. Set head_hidden to 0."
        )
    try:
        if name.startswith(_TORCHVISION):
            model = _from_torchvision(card, pretrained, outputs)
        elif is_transformers_name(name):
            model = _from_transformers(card, pretrained, outputs)
        else:
            model = _from_timm(card, pretrained, outputs)
    except FovealError:
        raise
    except TypeError as error:
        raise FovealError(f"backbone_options do not fit '{name}': {error}.") from None
    except Exception as error:  # each hub client has its own family of errors
        raise FovealError(
            f"The backbone '{name}' could not be loaded or downloaded "
            f"({type(error).__name__}: {str(error).strip().partition(chr(10))[0]}). Check the name "
            "and the connection, or set weights to a local file."
        ) from error
    said = assumptions.starting_weights(name, pretrained=pretrained)
    if weights not in ("pretrained", "random"):
        file = WeightsFile(Path(weights), weights_key)
        if card.channels == "gray" and file.is_gray(model, starts_training=True):
            take_one_channel(model)
        said = file.load(model, new_heads=head_names(model))
    elif own_head:
        said = f"The model has all the weights of {assumptions.public_name(name)}."
    if card.channels == "gray":
        take_one_channel(model)
    if hidden := card.architecture.head_hidden:
        for head in head_names(model):
            deepen_head(model, head, hidden, card.architecture.head_dropout)
    inputs = _input_of(card, model, weights, own_head=own_head)
    found: dict[str, Any] = {"architecture": _as_built(card.architecture, model)}
    if is_transformers_name(name):
        found["transformers_config"] = model.config.to_dict()  # type: ignore[union-attr, operator]
    card = inputs.on(card) if own_head else card.model_copy(update=vars(inputs.normalization))
    attach_card(model, card.model_copy(update=found))
    assumptions.add_assumptions(model, {assumptions.WEIGHTS: said})
    assumptions.add_assumptions(model, assumptions.of_input(inputs, with_size=own_head))
    return model


def _input_of(card: ModelCard, model: nn.Module, weights: str, *, own_head: bool) -> InputSpec:
    """Settle the input of a network that was just built for the card, with these weights.

    A published classifier brings its size and its crop. One with a new head brings only colors.
    """
    if card.transformers_config:  # from a model's file, which needs no processor any more
        return InputSpec.stored(card)
    statements = [given_in(card), *declared_by(model, download=True)]
    if own_head:
        statements.insert(1, (Source.BACKBONE, of_timm(getattr(model, "pretrained_cfg", {}))))
        inputs = InputSpec.settle(statements)
    else:  # the pictures are made before the network is built
        inputs = InputSpec.of_prepared(statements)
    if weights not in ("pretrained", "random"):
        return inputs.relabeled(Source.PROCESSOR, Source.ASSUMED)
    if weights == "pretrained" and is_transformers_name(card.architecture.backbone):
        return inputs
    return inputs.relabeled(Source.ASSUMED, Source.BACKBONE)


def _as_built(architecture: Architecture, model: nn.Module) -> Architecture:
    """Add the switches that torchvision sets with pretrained weights. No weight holds them."""
    if architecture.backbone not in RESCALING:
        return architecture
    switches = {key: getattr(model, key) for key in ("transform_input", "aux_logits")}
    options = architecture.backbone_options | switches
    return architecture.model_copy(update={"backbone_options": options})


def card_of(model: nn.Module) -> ModelCard:
    return vars(model)["foveal_card"]


def attach_card(model: nn.Module, card: ModelCard) -> None:
    vars(model)["foveal_card"] = card


def is_transformers_name(name: str) -> bool:
    return ("/" in name or "\\" in name) and not name.startswith(("timm/", "hf-hub:", "hf_hub:"))


def _from_timm(card: ModelCard, pretrained: bool, outputs: int | None) -> nn.Module:
    import timm  # it takes seconds, and a model from elsewhere does not need it

    name = card.architecture.backbone.removeprefix("timm/")
    options = dict(card.architecture.backbone_options)
    if ":" not in name:
        if not timm.is_model(name):
            hint = suggest(name, timm.list_models(), "timm.list_models() lists the names.")
            raise FovealError(f"timm has no backbone '{name}'. {hint}")
        # A published classifier keeps its own size, unless another was given.
        has_size = outputs or "size" in card.preprocessing.model_fields_set
        if has_size and getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False):
            options.setdefault("img_size", card.preprocessing.size)
    return timm.create_model(name, pretrained=pretrained, num_classes=outputs, **options)


def _from_torchvision(card: ModelCard, pretrained: bool, outputs: int | None) -> nn.Module:
    import torchvision

    model = torchvision.models.get_model(
        card.architecture.backbone.removeprefix(_TORCHVISION),
        weights="DEFAULT" if pretrained else None,
        **card.architecture.backbone_options,
    )
    if outputs:
        replace_heads(model, outputs)
    return model


def _from_transformers(card: ModelCard, pretrained: bool, outputs: int | None) -> nn.Module:
    try:
        import transformers
    except ImportError:
        raise missing_extra(f"'{card.architecture.backbone}'", "transformers") from None
    transformers.logging.set_verbosity_error()  # it would warn that the new head is untrained
    transformers.logging.disable_progress_bar()
    name, auto = card.architecture.backbone, transformers.AutoModelForImageClassification
    if card.transformers_config and not pretrained:
        return auto.from_config(transformers.AutoConfig.for_model(**card.transformers_config))
    options = ({"num_labels": outputs} if outputs else {}) | card.architecture.backbone_options
    config = transformers.AutoConfig.from_pretrained(name, **options)
    if not pretrained:
        return auto.from_config(config, dtype=torch.float32)
    model, loaded = auto.from_pretrained(
        name,
        config=config,
        ignore_mismatched_sizes=True,
        output_loading_info=True,
        dtype=torch.float32,
    )
    # The library fills what it cannot load with random numbers, and only logs that.
    unloaded = [*loaded["missing_keys"], *(entry[0] for entry in loaded["mismatched_keys"])]
    new = tuple(head_names(model)) if outputs else ()
    if random := sorted(key for key in unloaded if not key.startswith(new)):
        raise FovealError(
            f"'{name}' has no weights that fit {random[0]}, which would stay random. "
            "Give a trained classifier, and check any backbone_options."
        )
    return model
