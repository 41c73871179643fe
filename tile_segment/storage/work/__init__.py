"""The work directory: its manifest, lock, tiles and tables."""
