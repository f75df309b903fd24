"""What all reports share: the page, helpers for plots, and the typed Finding."""
