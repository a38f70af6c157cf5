"""Ways to change a picture, in order to see what a model answers then."""
