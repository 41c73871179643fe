"""LAS, LAZ and COPC files, handled as bytes so that whatever we do not understand still survives."""

from tile_segment.storage.scans.las.colour import RGB
from tile_segment.storage.scans.las.fresh import Block, write_blocks
from tile_segment.storage.scans.las.in_memory import dimension_names, read_dimensions, write_points
from tile_segment.storage.scans.las.journal import Journal
from tile_segment.storage.scans.las.reader import coordinates, point_ranges, read_coordinates, read_records
from tile_segment.storage.scans.las.source import Source
from tile_segment.storage.scans.las.validation import open_source
from tile_segment.storage.scans.las.writer import Batch, least_size, write_labelled

__all__ = [
    "RGB",
    "Batch",
    "Block",
    "Journal",
    "Source",
    "coordinates",
    "dimension_names",
    "least_size",
    "open_source",
    "point_ranges",
    "read_coordinates",
    "read_dimensions",
    "read_records",
    "write_blocks",
    "write_labelled",
    "write_points",
]
