"""Planes, cylinders, spheres, cones and tori."""
