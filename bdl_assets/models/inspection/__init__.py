"""Asking a model which columns matter, why it predicts what it does, and whether it holds."""
