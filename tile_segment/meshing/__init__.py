"""The light model: from the points of each instance to a few triangles. All lengths are in metres."""
