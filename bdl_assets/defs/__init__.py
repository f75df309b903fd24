"""Thin Dagster definitions over the pipeline."""
