"""Suggestions of the experiments to run next, as a study. `models.suggestions` chooses them."""
