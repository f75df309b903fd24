"""Metrics and calibration. They see draws and targets, never the method."""
