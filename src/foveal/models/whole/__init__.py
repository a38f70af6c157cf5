"""Make maps of the whole model, which lie on the given image."""
