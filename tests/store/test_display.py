import io

import numpy as np
import pytest
from PIL import Image

from foveal.store.display import for_explorer


@pytest.mark.parametrize("tint", [(1, 1, 1), (1, 0.5, 0.2)])
def test_a_picture_for_the_explorer_keeps_its_look_and_no_note_of_its_file(tint):
    pixels = (np.add.outer(np.arange(90), np.arange(120))[..., None] * tint).astype(np.uint8)
    image = Image.fromarray(pixels)
    image.info |= {"comment": b"Hartmann", "xmp": b"Hartmann", "exif": b"Hartmann"}
    shown = np.asarray(Image.open(io.BytesIO(packed := for_explorer(image))).convert("RGB"), float)
    assert abs(shown - pixels).mean() < 2 and b"Hartmann" not in packed
