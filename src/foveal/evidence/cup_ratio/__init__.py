"""The vertical cup-to-disc ratio, as a classifier beside the model."""
