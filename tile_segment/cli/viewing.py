"""The view command."""

import sys
from typing import Annotated

from typer import Argument, Option


def view(
    result: Annotated[str, Argument(metavar="RESULT", help="A labelled scan, its table or report, or their folder.")],
    mesh: Annotated[bool, Option("--mesh", help="First add the light model to the report.")] = False,
    tolerance: Annotated[
        float | None, Option(metavar="METRES", help="Of the model; implies --mesh. Default: from the noise.")
    ] = None,
    no_open: Annotated[bool, Option("--no-open", help="Only print where the report is.")] = False,
) -> None:
    """Open the report of a result in a browser."""
    import webbrowser

    from tile_segment.storage import files
    from tile_segment.storage.exports import reports

    with files.naming_remote_faults():
        url = reports.find_report(result)
        page = reports.read_report(url)
        if mesh or tolerance is not None:
            reports.save_report(url, page := _with_model(page, reports.table_beside(url), tolerance))
    print(url, flush=True)
    if not no_open and not webbrowser.open(reports.browser_address(url, page)):
        print("No browser was found. Open the report in one, on any machine: it needs no other file.", file=sys.stderr)


def _with_model(page: str, table: str, tolerance: float | None) -> str:
    from tile_segment.cli.display import showing_progress
    from tile_segment.pipeline.mesh_files import make_model
    from tile_segment.report.document import with_model
    from tile_segment.storage.exports.results import open_result

    result = open_result(table)
    with showing_progress() as display:
        model = make_model(result, tolerance, table, display)
    primitive = result.primitive[model.instance - 1]
    return with_model(page, result.to_file(model.vertices), model.triangles, model.instance, primitive)
