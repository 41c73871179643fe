"""The mesh command: check the output, build the model, and write it."""

import os

from tile_segment.pipeline.execution.progress import Reporter
from tile_segment.pipeline.results import Mesh
from tile_segment.pipeline.stages.meshing import build_model
from tile_segment.storage import files
from tile_segment.storage.exports.models.output import TABLE, check_output, writer_of, writing_whole
from tile_segment.storage.exports.models.tables import write_csv
from tile_segment.storage.exports.results import open_result
from tile_segment.storage.scans.foreign.formats import extension_of


@files.naming_remote_faults()
def mesh_files(
    name: str, output: str | None, tolerance: float | None, overwrite: bool, workers: int | None, reporter: Reporter
) -> Mesh | None:
    result, url = open_result(name), output and files.absolute(output)
    if url:
        check_output(url, result, overwrite)
        files.make_folder(os.path.dirname(url))
    if not len(result.table):
        reporter.note(f"{name} has no instances, so the model is empty.")
    if url and extension_of(url) == TABLE:
        with writing_whole(url) as file:
            write_csv(file, result)
        return None
    model = build_model(result, tolerance, workers, reporter, beside=url)
    if url:
        with writing_whole(url) as file:
            writer_of(url)(file, model, result)
            check_output(url, result, overwrite)  # another run may have taken the name meanwhile
    return Mesh(result.to_file(model.vertices), model.triangles, model.instance, model.tolerance)
