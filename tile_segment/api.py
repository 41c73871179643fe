"""The entry points. Heavy libraries load on the first call, so that importing the package is quick."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tile_segment.errors import TileSegmentError
from tile_segment.pipeline.execution.progress import Reporter
from tile_segment.pipeline.results import Labels, Mesh, Result

if TYPE_CHECKING:
    from distributed import Client
    from numpy.typing import ArrayLike

Path = str | os.PathLike[str]


def segment(
    inputs: Path | Sequence[Path],
    output: Path | None = None,
    *,
    work: Path | None = None,
    overwrite: bool = False,
    client: "Client | None" = None,
    config: Path | None = None,
    reporter: Reporter | None = None,
    **settings: Any,
) -> Result:
    """Label a scene of scans or meshes, out of core. The same call continues an interrupted run.

    Args:
        inputs: A file, a folder, a glob or a list of them, as paths or fsspec URLs. Together they are one scene.
        output: A .las, .laz or .ply file, or a folder. By default, `scene.segmented.las` beside `scene.las`.
        work: Where the work directory goes. It is kept if named here, and otherwise removed on success.
        overwrite: Whether to replace existing outputs. An input is never replaced.
        client: A dask.distributed client to run on, instead of this machine's threads.
        config: A TOML file of settings.
        reporter: Receives notes and progress.
        settings: Any field of `tile_segment.configs.settings.Settings`, such as `tile_size=25`.

    Raises:
        TileSegmentError: For a fault in the inputs, the outputs or the settings.
    """
    from tile_segment.configs.settings import load_settings

    chosen = load_settings(_text(config), settings)
    from tile_segment.pipeline.run import run_files

    names = [os.fspath(name) for name in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    return run_files(names, _text(output), _text(work), overwrite, chosen, client, reporter or Reporter())


def segment_points(
    xyz: "ArrayLike", *, config: Path | None = None, reporter: Reporter | None = None, **settings: Any
) -> Labels:
    """Label an (n, 3) array of points in metres, in memory. Points that are not finite get no label.

    The other arguments are those of `segment`.
    """
    import numpy as np

    from tile_segment.configs.settings import load_settings
    from tile_segment.pipeline.points import run_points

    chosen = load_settings(_text(config), settings)
    if chosen.units not in (None, "m"):
        raise TileSegmentError(f"segment_points takes metres, not {chosen.units}. Convert the points first.")
    if chosen.keep_edges or chosen.colour:
        raise TileSegmentError(
            "segment_points writes no files, so it cannot keep the edges or add colour. Use segment."
        )
    if chosen.classes or chosen.bounds:
        raise TileSegmentError("segment_points takes neither classes nor bounds. Pass only the points that you want.")
    try:
        points = np.asarray(xyz, dtype=np.float64)
    except (TypeError, ValueError):
        raise TileSegmentError("The points must be an array of numbers, shaped (n, 3).") from None
    if points.shape[1:] != (3,) and points.shape != (0,):
        raise TileSegmentError(f"The points must be shaped (n, 3), and these are {points.shape}.")
    return run_points(points.reshape(-1, 3), chosen, reporter or Reporter())


def mesh(
    result: Path,
    output: Path | None = None,
    *,
    tolerance: float | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    client: "Client | None" = None,
    reporter: Reporter | None = None,
) -> Mesh | None:
    """Build the light model of a result, out of core, and return its triangles. A .csv needs none, and gives None.

    Args:
        result: A labelled scan with its table beside it, that table, or the output folder of a scene of several files.
        output: A .glb, .ply, .obj, .dxf, .ifc, .parquet or .csv file. By default nothing is written.
        tolerance: In metres. A larger one gives less detail. By default it follows from the scan's noise and spacing.
        overwrite: Whether to replace an existing output. A result's table is never replaced.
        workers: How many cores to use. By default, all.
        client: A dask.distributed client to run on. Its workers must see the result and the output's folder.
        reporter: Receives notes and progress.

    Raises:
        TileSegmentError: For a fault in the result, the output or the settings.
    """
    from tile_segment.pipeline.mesh_files import mesh_files

    return mesh_files(os.fspath(result), _text(output), tolerance, overwrite, workers, client, reporter or Reporter())


def _text(path: Path | None) -> str | None:
    return None if path is None else os.fspath(path)
