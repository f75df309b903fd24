"""Public implementations of our methods, each given one `Problem` and our trained start."""
