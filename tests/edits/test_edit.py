import numpy as np

from foveal.edits.edit import Edit, Picture, score_edits


class Dim(Edit):
    name = "dim"

    def __init__(self, amount):
        self.amount = amount

    def apply(self, picture):
        return picture.pixels - np.uint8(self.amount)


def test_each_amount_is_scored_and_equal_pictures_share_a_pass():
    picture, passes = Picture(0, np.full((4, 6, 3), 100, np.uint8), np.ones((4, 6), bool)), []

    def brightness(pictures):
        passes.append(len(pictures))
        return pictures.mean(axis=(1, 2, 3))

    found = score_edits(picture, [Dim(0), Dim(10), Dim(30)], brightness)
    assert [scores for _, scores in found] == [(100, 100, 100), (100, 90, 100), (100, 70, 100)]
    assert passes == [3]
