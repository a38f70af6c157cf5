"""The benchmark of the answers: Foveal audits models whose truth is known."""
