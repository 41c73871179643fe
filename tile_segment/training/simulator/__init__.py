"""Simulated scans with exact truth."""

from tile_segment.training.simulator.scan import KINDS, OBJECT_KINDS, Scan, simulate
from tile_segment.training.simulator.surfaces import Surfaces

__all__ = ["KINDS", "OBJECT_KINDS", "Scan", "Surfaces", "simulate"]
