"""Plan, fit, score and publish: plain functions that know nothing of Dagster."""
