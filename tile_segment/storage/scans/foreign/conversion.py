"""From a foreign file to LAS."""

from tile_segment.storage import files
from tile_segment.storage.scans import las
from tile_segment.storage.scans.foreign.formats import extension_of
from tile_segment.storage.scans.las.files import naming


def convert(url: str, target: str) -> None:
    """Write the points of `url` to the LAS file `target`."""
    with files.replacing(target, durable=True) as temporary, naming(url):
        if extension_of(url) == ".e57":
            from tile_segment.storage.scans.foreign.e57 import open_e57

            with open_e57(url) as (blocks, crs):
                las.write_blocks(temporary, blocks, crs)
        else:
            from tile_segment.storage.scans.foreign.meshes import read_mesh

            block = read_mesh(url).points()
            las.write_blocks(temporary, lambda: [block])
