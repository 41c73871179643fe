"""Where rays go, and what measuring does to the points."""
