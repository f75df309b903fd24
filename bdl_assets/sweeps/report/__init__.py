"""A sweep's results in sentences, and its sections of the page."""
