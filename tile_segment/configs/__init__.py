"""Typed settings and training recipes."""
