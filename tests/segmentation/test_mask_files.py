import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from foveal.segmentation.mask_files import Mark, mark_of, save_automatic


@pytest.mark.parametrize("mode", ["1", "P", "LA", "RGB", "RGBA"])
def test_only_a_changed_pixel_ends_the_mark(tmp_path, mode):
    save_automatic(np.eye(8, dtype=bool), Mark(0.5), path := tmp_path / "mask.png")
    with Image.open(path) as image:
        notes, stored = PngImagePlugin.PngInfo(), image.convert(mode)
        for key, text in image.text.items():
            notes.add_text(key, text)
    stored.save(path, pnginfo=notes)
    assert mark_of(path) == Mark(0.5)
    stored.putpixel((1, 0), stored.getpixel((0, 0)))
    stored.save(path, pnginfo=notes)
    assert mark_of(path) is None
