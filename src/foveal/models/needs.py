"""What a method or a kind of evidence needs of a model, and what is said if the model lacks it."""

from enum import Flag, auto

from foveal.errors import FovealError


class Needs(Flag):
    """What a model can give beyond its scores. The shared pass records the first five."""

    NOTHING = 0
    ACTIVATIONS = auto()
    GRADIENTS = auto()
    TOKENS = auto()
    ATTENTION = auto()
    ATTENTION_GRADIENTS = auto()
    BACKWARD_PASSES = auto()
    RANDOM_COPY = auto()
    TRAINABLE_COPY = auto()


class CannotGive(FovealError):
    """This model cannot give what a method needs. The message is the cause, with no remedy.

    A default run leaves the method out. One that the user named stops, with those that would work.
    """


class Refusal(CannotGive):
    """The error for a method that the user named: the cause, and what would work."""

    def __init__(self, method: str, model: str, cause: str) -> None:
        super().__init__(
            f"'{method}' does not work on {model}. {cause} Use mask-search or occlusion, which "
            "need only scores. Or name no method, and Foveal draws those that the model allows."
        )
        self.method, self.model, self.cause = method, model, cause

    def __reduce__(self) -> tuple[type, tuple[str, str, str]]:
        """Let a cluster's worker send it back."""
        return Refusal, (self.method, self.model, self.cause)


EVERYTHING = ~Needs.NOTHING
_WORDS = {
    Needs.GRADIENTS | Needs.ATTENTION_GRADIENTS | Needs.BACKWARD_PASSES: "gradients",
    Needs.ATTENTION: "attention",
    Needs.ACTIVATIONS | Needs.TOKENS: "activations",
    Needs.RANDOM_COPY: "a copy with random weights",
    Needs.TRAINABLE_COPY: "a copy that can be trained",
}


def why_not(needs: Needs, gives: Needs = Needs.NOTHING) -> str:
    """Return the sentence that names what the model lacks, or nothing if it gives all of it."""
    lacking = [words for kinds, words in _WORDS.items() if needs & kinds & ~gives]
    if len(lacking) > 1:
        lacking = [", ".join(lacking[:-1]), lacking[-1]]
    return f"This kind of model cannot give {' or '.join(lacking)}." if lacking else ""


def left_out_sentences(left_out: dict[str, str]) -> list[str]:
    """Return a sentence for each reason, from the reasons of the methods that were left out."""
    return [
        f"Left out: {', '.join(key for key in left_out if left_out[key] == reason)}. {reason}"
        for reason in dict.fromkeys(left_out.values())
    ]
