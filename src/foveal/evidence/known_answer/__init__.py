"""Does a method find the one mark that is known to decide?

Two round marks lie in the valid area, at least 0.3 of the shorter side apart if there is room. One
has horizontal or vertical stripes, and the other diagonal stripes or rings. At 224 pixels a mark
has a radius of 12 and a period of 8, and its stripes run from black to white.

The first half of a twin's layers is frozen if the model takes over 1 GFLOP, where a multiply-add
counts as two operations. Its head starts nearly blank. It trains on batches of four pairs, each of
which shows both variants at one place of one picture. It takes at least 18 steps (a transformer,
10), and stops when it has got 24 fresh images right in a row.

Then both twins are examined on held-out patients, with new marks at new places: on 32 images, on
64 if either errs, and on 96 if either errs twice. A twin under 90% trains on, and is examined again
with new marks, for up to 150 steps in all. If it stays there, the marks get a radius of 16, and all
layers train for up to 400 more steps. In either try, a twin gives up if it still guesses after 40%
of the steps.

A twin may detect only one variant, and give the other answer whenever it detects nothing. So both
twins must answer rightly, and erasing the deciding mark must remove a quarter of the gap between
the two variants' log-odds. Otherwise that image's marks are drawn again, up to 12 times.
"""
