"""Experiments on generalisation and robustness, after Hartmann and Richter (2023)."""
