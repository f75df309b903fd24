"""The experiments' figures: their catalogue, and the modules that draw them."""
