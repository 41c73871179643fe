"""How stages are run: on threads or a cluster, within memory, with progress."""
