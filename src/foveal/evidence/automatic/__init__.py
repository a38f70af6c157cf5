"""The masks that Foveal found itself: how many, which it declined, and which to check."""
