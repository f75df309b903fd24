"""Paired tests, confidence bounds and convergence diagnostics."""
