"""The checks that turn a path into a Source."""

from dataclasses import replace

import numpy as np

from tile_segment.errors import TileSegmentError
from tile_segment.storage.files import absolute
from tile_segment.storage.scans.las.crs import UNITS, read_frame
from tile_segment.storage.scans.las.files import name_of, reading
from tile_segment.storage.scans.las.header import EXTERNAL_WAVEFORMS_BIT
from tile_segment.storage.scans.las.layout import read_layout
from tile_segment.storage.scans.las.reader import read_coordinates
from tile_segment.storage.scans.las.source import Source, identify

_SAMPLE = 100


def open_source(url: str, units: str | None = None) -> Source:
    """Check a file and count its points. `units` ("m", "ft" or "us-ft") overrides the file on all three axes."""
    if units is not None and units not in UNITS:
        raise TileSegmentError(f"{name_of(url)} cannot be read in the unit {units!r}. Use {', '.join(UNITS)}.")
    with reading(url) as file:
        layout = read_layout(file)
        header = layout.header
        frame = read_frame(file, header)
        identity = identify(url, file, header)
    if units:
        frame = replace(frame, geographic=False, horizontal=UNITS[units], vertical=UNITS[units])
    source = Source(
        url=absolute(url),
        name=name_of(url),
        points=layout.points,
        record_size=header.record_size,
        compressed=header.compressed,
        scale=tuple(header.fields["scale"].tolist()),
        offset=tuple(header.fields["offset"].tolist()),
        crs=frame.crs.to_wkt() if frame.crs else None,
        crs_name=frame.crs.name if frame.crs else "no named CRS",
        units_note=frame.note + (" (as given)" if units else ""),
        geographic=frame.geographic,
        web_mercator=frame.web_mercator and not units,
        external_waveforms=bool(header.fields["encoding"] & EXTERNAL_WAVEFORMS_BIT),
        unit_sizes=frame.unit_sizes,
        identity=identity,
    )
    if source.geographic and source.points:
        _check_latitudes(source)
    return source


def _check_latitudes(source: Source) -> None:
    """Asks the points at both ends of the file, since the header's bounds may be wrong."""
    for start in {0, max(source.points - _SAMPLE, 0)}:
        raw, _ = read_coordinates(source, start, min(start + _SAMPLE, source.points))
        source.metres_per_unit(float(np.median(raw[:, 1])) * source.scale[1] + source.offset[1])
