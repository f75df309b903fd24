"""Figures, findings and the HTML report: read from the warehouse, returned as values."""
