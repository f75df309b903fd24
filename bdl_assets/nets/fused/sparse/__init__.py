"""Training of wide ReLU networks that multiplies only by the activations that are not zero.

About two thirds of them are zero, and rows with like inputs have their zeros in like places. So a
block is sorted, vectors run along units, and each group of rows lists the units that it needs.
"""
