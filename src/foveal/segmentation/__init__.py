"""Find the anatomy in a picture that has no masks. Only `anatomy` can be imported without torch."""
