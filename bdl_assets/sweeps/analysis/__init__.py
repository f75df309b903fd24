"""Verdicts and recommendations: what a sweep's scores do and do not show."""
