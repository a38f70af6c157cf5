"""The check that the user's masks fit their pictures."""
