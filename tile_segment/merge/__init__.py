"""From scored edges to instances."""
