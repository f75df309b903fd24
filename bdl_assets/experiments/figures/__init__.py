"""The experiments' figures: their catalogue, and the one module that draws them all."""
