"""Synthetic data: signals, noise and splits."""
