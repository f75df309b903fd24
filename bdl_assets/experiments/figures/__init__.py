"""The experiments' figures. In each, `read` runs the SQL and `draw` plots the results."""
