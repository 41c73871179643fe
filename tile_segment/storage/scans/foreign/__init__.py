"""Inputs that are not LAS. Each is converted to LAS in the work directory, a mesh by sampling its faces."""
