"""Search, calibration and the saved model for a user's table."""
