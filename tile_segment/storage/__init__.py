"""Scan files, the tile store, tables and the work directory."""
