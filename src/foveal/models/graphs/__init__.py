"""PyTorch's whole-model formats: TorchScript and `torch.export`."""
