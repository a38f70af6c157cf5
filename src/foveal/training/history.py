"""The table that training returns. It can be read without torch."""

from foveal.store.columns import flag, integer, number, optional, share
from foveal.store.tables import Table

EPOCHS = Table(
    "history",
    "epoch",
    integer("epoch", "", "The epoch's number, from 1"),
    number("learning_rate", "", "The backbone's learning rate at the end of the epoch"),
    number("train_loss", "loss", "The mean loss on the augmented training images"),
    share("train_accuracy", "The accuracy on the augmented training images"),
    *optional(
        number("validation_loss", "loss", "The mean loss on the validation images"),
        share("validation_accuracy", "The accuracy on the validation images"),
        share("guidance_loss", "Of a stored guided model: the positive map outside the masks"),
    ),
    flag("kept", "Whether the saved model has the weights of this epoch"),
)
