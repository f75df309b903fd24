"""Shards on disk, and the DuckDB warehouse that is built from them."""
