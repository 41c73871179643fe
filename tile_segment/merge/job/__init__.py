"""Within one job: from scored edges to pieces of surface."""
