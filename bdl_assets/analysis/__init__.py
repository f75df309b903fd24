"""Verdicts and recommendations: what a study's scores do and do not show."""
