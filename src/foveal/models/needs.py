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


EVERYTHING = ~Needs.NOTHING
#: A message names only the first of these that is lacking.
_WORDS = {
    Needs.TRAINABLE_COPY: "a copy that can be trained",
    Needs.RANDOM_COPY: "a copy with random weights",
    Needs.GRADIENTS | Needs.ATTENTION_GRADIENTS | Needs.BACKWARD_PASSES: "gradients",
    Needs.ATTENTION: "attention",
    Needs.ACTIVATIONS | Needs.TOKENS: "activations",
}


def why_not(needs: Needs, gives: Needs = Needs.NOTHING) -> str:
    """Return the sentence that names what the model lacks, or nothing if it gives all of it."""
    for kinds, words in _WORDS.items():
        if needs & kinds & ~gives:
            return f"This kind of model cannot give {words}."
    return ""
