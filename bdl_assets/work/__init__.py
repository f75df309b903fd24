"""What a worker does with one batch: arrays in, arrays out."""
