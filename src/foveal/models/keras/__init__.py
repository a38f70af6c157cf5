"""Keras models. Keras runs their graph on torch, so they give what a PyTorch model gives."""
