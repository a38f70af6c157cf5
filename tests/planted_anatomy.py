"""A stand-in for the segmenter, which knows the truth about `write_dataset`'s images."""

import numpy as np

from foveal.segmentation.anatomy import Anatomy

NO_DISC, NO_MACULA = "The disc is out of view.", "The fovea is out of view."


class SpotFinder:
    """The bright spot is the disc, unless it lies at the top. Its half of the image is the side."""

    def __init__(self):
        self.calls = []

    def __call__(self, picture, structures=None):
        self.calls.append(structures)
        spot = picture.min(axis=2) > 200
        y, x = np.argwhere(spot).mean(axis=0) / spot.shape
        found = {"disc": spot} if y > 0.3 and "disc" in (structures or ()) else {}
        declined = {name: NO_DISC if name == "disc" else NO_MACULA for name in structures or ()}
        return Anatomy(
            kind="photograph",
            masks=found,
            eye="left" if x < 0.5 else "right",
            declined={name: reason for name, reason in declined.items() if name not in found},
            certainty={"disc": float(y), "eye": 1.0},
        )
