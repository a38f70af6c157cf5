"""Does a method find the one mark that is known to decide?

Two round marks lie in the valid area, at least 0.3 of the shorter side apart if there is room. One
has horizontal or vertical stripes, and the other diagonal ones that rise or fall. At 224 pixels a
mark has a radius of 12, a period of 8 and an amplitude of 90 gray levels.

The first half of a twin's layers is frozen if the model takes over 1 GFLOP, where a multiply-add
counts as two operations. A twin trains on batches of 8 until it gets 48 fresh images right in a
row, for at most 150 steps. If one stays under 90% on 96 held-out marked images, the marks get
stronger (a radius of 16 and an amplitude of 127), and all layers train for up to 400 more steps.

A twin may detect only one direction, and give the other answer whenever it detects nothing. So for
both twins, erasing the deciding mark must remove a quarter of the gap between the two directions'
log-odds. Otherwise that image's marks are drawn again, up to 12 times.
"""
