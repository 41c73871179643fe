"""Across jobs: from pieces to numbered and measured instances."""
