"""The judges of gaps and of shapes: their examples, and their training."""
