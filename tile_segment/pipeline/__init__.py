"""The Dask graphs of a run."""
