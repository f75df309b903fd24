"""Datasets: synthetic signals with their noise, the digits, and their splits."""
