"""The scale of a scene, and its division into jobs."""
