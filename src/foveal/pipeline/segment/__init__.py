"""`foveal segment`: masks as files that a person can correct, and a manifest that lists them."""
