"""Speed, measured as ratios side by side. Run a script as `python -m benchmarks.NAME`."""
