"""Simulated scans with exact truth."""

from tile_segment.training.simulator.scan import KINDS, OBJECT_KINDS, Scan, simulate
from tile_segment.training.simulator.sensors.faults import FAULTS
from tile_segment.training.simulator.surfaces import Surfaces

__all__ = ["FAULTS", "KINDS", "OBJECT_KINDS", "Scan", "Surfaces", "simulate"]
