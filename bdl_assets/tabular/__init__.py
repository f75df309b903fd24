"""Models of a user's table: the search, the calibration and the estimator."""
