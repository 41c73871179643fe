"""The tile store: a Zarr array shaped (range, ROWS, point) with a shard per range, and the box of each chunk."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tile_segment.storage.scans.scene import Scene, UnusableSceneError
from tile_segment.storage.work import tables
from tile_segment.storage.work.shards import read_shard, write_array_metadata, write_shard
from tile_segment.storage.work.sorted_tiles import SortedTiles
from tile_segment.tiling.chunks import ChunkIndex
from tile_segment.tiling.frame import FARTHEST, TRACED_ROWS, Frame, anchor_frame
from tile_segment.tiling.job import EVERYWHERE
from tile_segment.tiling.tiles import CHUNK_POINTS, ROWS, chunk_boxes


@dataclass(frozen=True)
class ChunkBoxes:
    low: np.ndarray  # (chunks, 3) int32
    high: np.ndarray
    points: int


@dataclass(frozen=True)
class Selection:
    """Stored points, in the order of the store."""

    xyz: np.ndarray  # (n, 3) float64
    ranges: np.ndarray  # (n,) int32
    places: np.ndarray  # (n,) int32, within the range's shard


@dataclass(frozen=True)
class TileFiles:
    """Where the shards are, and how many chunks each has room for."""

    folder: str
    slots: int

    @classmethod
    def create(cls, folder: str, scene: Scene) -> "TileFiles":
        return cls(folder, -(-max(map(len, scene.ranges), default=1) // CHUNK_POINTS))

    def describe(self, scene: Scene) -> None:
        """Write the metadata with which other programs open the store."""
        attributes = {
            "rows": ["X", "Y", "Z", "number within the range"],
            "ranges": [[part.source, part.start, part.stop] for part in scene.ranges],
            "sources": [
                {"name": source.name, "scale": list(source.scale), "offset": list(source.offset)}
                for source in scene.sources
            ],
        }
        write_array_metadata(self.folder, len(scene.ranges), ROWS, self.slots, CHUNK_POINTS, attributes)

    def shard(self, number: int) -> str:
        return f"{self.folder}/c.{number}.0.0"

    def boxes(self, number: int) -> str:
        return f"{self.folder}/boxes-{number:05}.parquet"

    def write(self, number: int, chunks: np.ndarray) -> None:
        write_shard(self.shard(number), self.slots, enumerate(chunks))
        boxes = chunk_boxes(chunks)
        tables.save(self.boxes(number), ChunkBoxes(boxes[:, 0], boxes[:, 1], int((chunks[:, 3] >= 0).sum())))

    def read(self, number: int, slots: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        for slot, chunk in read_shard(self.shard(number), self.slots, slots):
            yield slot, chunk.reshape(ROWS, CHUNK_POINTS)

    def read_traced(self, number: int, slots: np.ndarray) -> Iterator[np.ndarray]:
        for slot, chunk in self.read(number, slots):
            size = np.count_nonzero(chunk[3] >= 0)
            traced = np.empty((TRACED_ROWS, size), np.int32)
            traced[:3], traced[3] = chunk[:3, :size], number
            traced[4] = np.arange(slot * CHUNK_POINTS, slot * CHUNK_POINTS + size, dtype=np.int32)
            yield traced

    def read_all(self, number: int) -> np.ndarray:
        """(ROWS, n): the stored points of one range."""
        chunks = [chunk for _, chunk in self.read(number, np.arange(self.slots))]
        if not chunks:
            return np.empty((ROWS, 0), np.int32)
        chunks[-1] = chunks[-1][:, chunks[-1][3] >= 0]
        return np.concatenate(chunks, axis=1)


@dataclass(frozen=True)
class TileStore:
    """Finds points by their position in `frame`. It holds the chunks' boxes but no points, so it is cheap to send."""

    files: TileFiles
    frame: Frame
    source: np.ndarray  # (ranges,)
    first_chunk: np.ndarray  # (ranges + 1,)
    stored: ChunkBoxes
    sorted: SortedTiles | None = None  # where it exists, boxes are read from it

    @classmethod
    def open(cls, files: TileFiles, scene: Scene) -> "TileStore":
        """The store in metres from the least corner of its points."""
        parts = [tables.load(files.boxes(number), ChunkBoxes) for number in range(len(scene.ranges))]
        counts = np.array([len(part.low) for part in parts], int)
        none = np.empty((0, 3), np.int32)
        lows, highs = np.vstack([none, *(p.low for p in parts)]), np.vstack([none, *(p.high for p in parts)])
        boxes = ChunkBoxes(lows, highs, sum(part.points for part in parts))
        source = np.array([part.source for part in scene.ranges], int)
        scales = np.array([each.scale for each in scene.sources], float)
        offsets = np.array([each.offset for each in scene.sources], float)
        of_chunk = np.repeat(source, counts)
        corners = np.vstack([ends * scales[of_chunk] + offsets[of_chunk] for ends in (boxes.low, boxes.high)])
        low, high = (corners.min(axis=0), corners.max(axis=0)) if len(corners) else (offsets[0], offsets[0])
        metres_per_unit = scene.sources[0].metres_per_unit((low[1] + high[1]) / 2)
        if (extent := ((high - low) * metres_per_unit).max()) > FARTHEST:
            raise UnusableSceneError(
                f"The scene of {scene.sources[0].name} is {extent:.3g} m wide, over the limit of {FARTHEST:.0e} m. "
                "Check its scale and its units."
            )
        frame = anchor_frame(scales, offsets, low, np.asarray(metres_per_unit))
        return cls(files, frame, source, np.r_[0, np.cumsum(counts)], boxes)

    @cached_property
    def range_index(self) -> ChunkIndex:
        """Its shards are the ranges."""
        source = np.repeat(self.source, np.diff(self.first_chunk))
        ends = [self.frame.place(source, end) for end in (self.stored.low, self.stored.high)]
        return ChunkIndex(np.minimum(*ends), np.maximum(*ends), self.first_chunk)

    @cached_property
    def index(self) -> ChunkIndex:
        """Of the shards that boxes are read from."""
        if not self.sorted:
            return self.range_index
        place, boxes = self.frame.place_steps, self.sorted.boxes
        return ChunkIndex(place(boxes.low), place(boxes.high), self.sorted.first_chunk)

    def chunks_in(self, box: np.ndarray) -> np.ndarray:
        """The ranges' chunks that may have points in a half-open (2, 3) box."""
        return self.range_index.chunks_in(box)

    def ranges_of(self, chunks: np.ndarray) -> np.ndarray:
        return self.range_index.shards_of(chunks)

    def read_box(self, box: np.ndarray) -> Selection:
        xyz, traced = self.read_traced(box)
        return Selection(xyz, *traced[3:].copy())

    def read_range(self, number: int) -> Selection:
        chunks = np.arange(*self.first_chunk[number : number + 2])
        xyz, traced = self._read(self.files, self.range_index, chunks, EVERYWHERE)
        return Selection(xyz, *traced[3:])

    def read_traced(self, box: np.ndarray, shards: range | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The points in a box, by range and place: (n, 3) positions and (TRACED_ROWS, n) integers."""
        chunks = self.index.chunks_in(box, shards)
        xyz, traced = self._read(self.sorted or self.files, self.index, chunks, box.astype(float))
        if not self.sorted:
            return xyz, traced
        order = np.argsort(traced[3].astype(np.int64) << 32 | traced[4], kind="stable")
        return xyz.take(order, axis=0), traced.take(order, axis=1)

    def _read(
        self, shards: TileFiles | SortedTiles, index: ChunkIndex, chunks: np.ndarray, box: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        room = len(chunks) * CHUNK_POINTS  # pages that stay untouched take no memory
        xyz, traced = np.empty((room, 3)), np.empty((TRACED_ROWS, room), np.int32)
        of_chunk, count = index.shards_of(chunks), 0
        for number in np.unique(of_chunk).tolist():
            for chunk in shards.read_traced(number, chunks[of_chunk == number] - index.first[number]):
                count = self.frame.select(self.source, chunk, box, xyz, traced, count)
        return xyz[:count], traced[:, :count]
