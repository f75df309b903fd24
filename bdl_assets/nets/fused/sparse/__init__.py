"""Training of wide ReLU networks that multiplies only by the activations that are not zero.

About two thirds of them are zero, and rows with similar inputs have mostly the same zeros. So a
block is sorted, vectors run along units, and each group of rows lists its active (nonzero) units.
"""
