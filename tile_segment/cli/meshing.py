"""The mesh command."""

import time
from typing import Annotated

from typer import Argument, Option

from tile_segment import api
from tile_segment.cli.options import Overwrite, Scheduler, connected

_FORMATS = "Triangles: .glb, .ply, .obj. CAD: .dxf. BIM: .ifc. GIS: .parquet. The instance table: .csv."


def mesh(
    result: Annotated[str, Argument(metavar="RESULT", help="A labelled scan, its table, or a folder of outputs.")],
    output: Annotated[str, Option("-o", "--output", metavar="FILE", help=_FORMATS)],
    tolerance: Annotated[
        float | None, Option(metavar="METRES", help="Larger gives less detail. Default: from the scan's noise.")
    ] = None,
    overwrite: Overwrite = False,
    workers: Annotated[int | None, Option(metavar="N", help="Cores to use. Default: all.")] = None,
    scheduler: Scheduler = None,
) -> None:
    """Turn a result into a light model for viewers, CAD, BIM or GIS.

    Planes become polygons that meet along their edges, and curved surfaces are tessellated where they were seen.
    """
    started = time.monotonic()
    from tile_segment.cli.display import duration, showing_progress

    with connected(scheduler) as client, showing_progress() as display:
        model = api.mesh(
            result, output, tolerance=tolerance, overwrite=overwrite, workers=workers, client=client, reporter=display
        )
    if model:
        print(f"{'Triangles':10} {len(model.triangles):,}, for {len(set(model.instance.tolist())):,} instances")
        print(f"{'Tolerance':10} {model.tolerance:.3g} m")
    print(f"{'Time':10} {duration(time.monotonic() - started)}")
    print(f"{'Model' if model else 'Table':10} {output}")
