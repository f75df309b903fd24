"""Models of a user's table: the search, the calibration, the report and the estimator."""
