"""A model as one ONNX file. A module here writes as a graph what the one that it names does."""
