"""What each cue is in an image, and how one image is given another patient's."""
