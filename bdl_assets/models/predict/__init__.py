"""What a prediction is made of: features, networks, distributions and their calibration."""
