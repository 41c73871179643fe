"""Label every point of a laser scan with the surface that it lies on."""
