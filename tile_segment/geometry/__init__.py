"""Vector lanes, Morton keys, cells, neighbours, local planes and union-find."""
