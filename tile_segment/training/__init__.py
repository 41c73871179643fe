"""The simulator, the training loop and the metrics."""
