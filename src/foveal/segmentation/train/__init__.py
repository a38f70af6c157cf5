"""Train the segmenter's networks: the shipped weights, and a user's own structure."""
