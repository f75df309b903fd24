"""One module per figure: `read` runs its SQL, and `draw` is a pure function of the results."""
