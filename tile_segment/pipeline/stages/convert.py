"""The convert stage, which only a scene with files other than LAS has."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from tile_segment.pipeline.execution.runner import Runner, Stage
from tile_segment.storage import files
from tile_segment.storage.scans import las
from tile_segment.storage.scans.foreign import conversion, formats
from tile_segment.storage.scans.las.files import name_of
from tile_segment.storage.scans.scene import check_one_crs

_BYTES_PER_POINT = 20  # a guess for the progress: the count is known only afterwards


def convert_to_las(
    urls: Sequence[str], opened: Sequence[las.Source], units: str | None, runner: Runner
) -> list[las.Source]:
    """A source for each of the `urls`, of which the LAS files are already `opened`."""
    sources = {source.url: source for source in opened}
    if foreign := [url for url in urls if formats.is_foreign(url)]:
        folder = runner.work.folder("convert", foreign, [*map(files.version_of, foreign)])
        targets = [f"{folder}/file-{number:05}.las" for number in range(len(foreign))]
        sizes = [files.size_of(url) for url in foreign]
        task, points = partial(_convert, foreign, targets), [size // _BYTES_PER_POINT for size in sizes]
        runner.run(Stage("convert", task, [[url] for url in targets], points), task_bytes=8 * max(sizes))
        for url, target in zip(foreign, targets, strict=True):
            sources[url] = replace(las.open_source(target, units), name=name_of(url))
        check_one_crs([*sources.values()])
    return [sources[url] for url in urls]


def _convert(urls: list[str], targets: list[str], number: int) -> None:
    conversion.convert(urls[number], targets[number])
