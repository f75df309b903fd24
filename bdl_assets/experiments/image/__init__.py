"""An attack on a pretrained image classifier. It needs the `vision` extra."""
