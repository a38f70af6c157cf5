import numpy as np

from foveal.edits.edit import Edit, Picture, score_edits


class Dim(Edit):
    def __init__(self, amount):
        self.name, self.amount = str(amount), amount

    def apply(self, picture):
        return picture.pixels - np.uint8(self.amount)


def test_each_picture_gets_its_own_scores_from_a_shared_call():
    valid, passes = np.ones((4, 6), bool), []
    first, second = (Picture(0, np.full((4, 6, 3), gray, np.uint8), valid) for gray in (100, 50))

    def brightness(pictures):
        passes.append(len(pictures))
        return pictures.mean(axis=(1, 2, 3))

    work = (first, [Dim(10), Dim(30)]), (second, []), (second, [Dim(5)])
    assert list(score_edits(work, brightness)) == [
        (100, {"10": (90, 100), "30": (70, 100)}),
        (50, {}),
        (50, {"5": (45, 50)}),
    ]
    assert len(passes) == 1
