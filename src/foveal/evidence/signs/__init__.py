"""Draw the signs of disease into real eyes, and see whether the model responds."""
