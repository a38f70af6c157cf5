"""Make sense of what the user points at: layouts, guesses about patients, and `foveal init`."""
