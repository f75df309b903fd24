"""Study files: their schema, their loader and the presets."""
