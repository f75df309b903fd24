"""A table in, a model out. This library knows no study, warehouse, report or Dagster."""
