"""Paired tests and confidence bounds."""
