"""`python -m tile_segment` is the `tile-segment` command."""

from tile_segment.cli import main

if __name__ == "__main__":
    main()
