"""Networks that run outside torch: ONNX and TFLite files. They give activations, no gradients."""
