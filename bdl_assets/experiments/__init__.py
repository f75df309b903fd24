"""Hartmann and Richter's experiments on generalisation and robustness."""
