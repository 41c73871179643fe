"""Training the scale network."""
