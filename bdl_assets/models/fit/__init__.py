"""Training recipes on folds, choosing their mixture, and calibrating it."""
