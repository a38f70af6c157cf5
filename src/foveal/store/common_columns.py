"""The columns that many tables share."""

from foveal.store.columns import flag, integer, text

MODEL = text("model", "The model's name in the study")
DATASET = text("dataset", "The data set. `all-internal` pools the internal ones")
FOLD = text("fold", "The fold, which has one trained model")
IMAGE = text("image", "The image, as its manifest or folder names it")
ROW = integer("row", "", "The image's place in the study, from 0")
PATIENT = text("patient", "The patient's id, or the file's name if there is none")
LABEL = text("label", "The true label")
PREDICTED = text("predicted", "The model's prediction")
METHOD = text("method", "The heatmap method or control")
KIND = text("kind", "`method` or `control`")
STRUCTURE = text("structure", "The structure that a mask shows")
MASK_SOURCE = text("mask_source", "`given`, `automatic` or `partly automatic`")
TRAINED_FOR = flag("trained_for", "Guidance rewarded the model's map, so this proves nothing")
N_IMAGES = integer("n", "images", "How many images")
#: The columns that name a tested image.
TESTED_IMAGE = (MODEL, DATASET, FOLD, IMAGE, PATIENT, LABEL, PREDICTED)
N_PATIENTS = integer(
    "n_patients", "patients", "How many patients. A file without an id counts as one"
)
