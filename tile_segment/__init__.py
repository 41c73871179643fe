"""Label every point of a laser scan with the surface that it lies on."""

from tile_segment.api import mesh, segment, segment_points
from tile_segment.errors import TileSegmentError
from tile_segment.pipeline.execution.progress import Reporter
from tile_segment.pipeline.results import Labels, Mesh, Result

__version__ = "0.1.0"
__all__ = ["Labels", "Mesh", "Reporter", "Result", "TileSegmentError", "mesh", "segment", "segment_points"]
