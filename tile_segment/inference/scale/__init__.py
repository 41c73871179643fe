"""The scale of every place: spacing, noise and the size of cell that suits it."""
