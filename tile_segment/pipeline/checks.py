"""What is refused, or said, before the long stages start."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tile_segment.configs.settings import Settings
from tile_segment.errors import TileSegmentError
from tile_segment.pipeline.execution.resources import WORK_BYTES_PER_POINT
from tile_segment.pipeline.stages.labels import dimensions
from tile_segment.storage import files
from tile_segment.storage.exports.outputs import Outputs, is_mesh, waveforms_beside
from tile_segment.storage.scans import las
from tile_segment.storage.space import check_room
from tile_segment.storage.work.directory import WorkDir


def check_outputs(sources: Sequence[las.Source], outputs: Outputs, work: WorkDir, settings: Settings) -> None:
    """The sizes are low guesses, so that no run that fits is refused. What an earlier run stored counts as done."""
    if any(map(is_mesh, outputs.scans)) and (settings.bounds or settings.classes or settings.geometry):
        raise TileSegmentError("A mesh is labelled whole, by face. Leave out --bounds, --classes and --geometry.")
    pairs = [(source, scan) for source, scan in zip(sources, outputs.scans, strict=True) if not is_mesh(scan)]
    written = sum(las.least_size(*pair, dimensions(settings), settings.colour) for pair in pairs)
    written = sum(map(files.size_of, outputs.waveforms.values())) + (0 if settings.bounds else written)
    stored = 0 if settings.bounds or settings.classes else WORK_BYTES_PER_POINT * sum(each.points for each in sources)
    needs = Counter({outputs.folder: max(written - sum(map(files.size_of, outputs.hidden())), 0)})
    needs[work.url] += max(stored - work.size(), 0)
    check_room(needs)


def describe_inputs(sources: Sequence[las.Source]) -> Iterator[str]:
    name = sources[0].name if len(sources) == 1 else f"{len(sources):,} files"
    yield f"Input: {name}, {sum(source.points for source in sources):,} points; units: {sources[0].units_note}"
    for source in sources:
        if source.external_waveforms and not waveforms_beside(source.url):
            yield f"{source.name} has its waveforms in a .wdp file that is not beside it, so the output has none."
