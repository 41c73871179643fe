"""The mesh command: check the output, build the model, and write it."""

import os
from typing import TYPE_CHECKING

from tile_segment.configs.settings import load_settings
from tile_segment.errors import TileSegmentError
from tile_segment.meshing.assembly import Model
from tile_segment.pipeline.execution.progress import Reporter, Tracker
from tile_segment.pipeline.execution.resources import choose_resources
from tile_segment.pipeline.execution.runner import Runner
from tile_segment.pipeline.results import Mesh
from tile_segment.pipeline.stages.meshing import build_model
from tile_segment.storage import files
from tile_segment.storage.exports.models.omissions import omissions
from tile_segment.storage.exports.models.output import TABLE_EXTENSION, check_output, writer_of, writing_whole
from tile_segment.storage.exports.models.tables import write_csv
from tile_segment.storage.exports.results import StoredResult, open_result
from tile_segment.storage.scans.foreign.formats import extension_of
from tile_segment.storage.work.directory import MANIFEST, passing_work
from tile_segment.tiling.frame import FARTHEST

if TYPE_CHECKING:
    from distributed import Client


@files.naming_remote_faults()
def mesh_files(
    name: str,
    output: str | None,
    tolerance: float | None,
    overwrite: bool,
    workers: int | None,
    client: "Client | None",
    reporter: Reporter,
) -> Mesh | None:
    result, url = open_result(name), output and files.absolute(output)
    if url:
        check_output(url, result, overwrite)
        files.make_folder(os.path.dirname(url))
    if not len(result.table):
        reporter.note(f"{name} has no instances, so the model is empty.")
    if url and extension_of(url) == TABLE_EXTENSION:
        with writing_whole(url) as file:
            write_csv(file, result)
        return None
    model = make_model(result, tolerance, url, reporter, workers, client)
    if url:
        with writing_whole(url) as file:
            writer_of(url)(file, model, result)
            check_output(url, result, overwrite)  # another run may have taken the name meanwhile
        for line in omissions(model, result, extension_of(url)):
            reporter.note(line)
    return Mesh(result.to_file(model.vertices), model.triangles, model.instance, model.tolerance)


def make_model(
    result: StoredResult,
    tolerance: float | None,
    beside: str | None,
    reporter: Reporter,
    workers: int | None = None,
    client: "Client | None" = None,
) -> Model:
    """The work directory lies `beside` a file, if that is local. A cluster's workers must see it."""
    if tolerance is not None and not 1e-9 <= tolerance < FARTHEST:
        raise TileSegmentError(f"A tolerance of {tolerance} m cannot be met. Give a positive length, or leave it out.")
    resources = choose_resources(load_settings(None, {"workers": workers}))
    with passing_work(beside) as work:
        runner = Runner(work, resources, Tracker(reporter), None)
        if client:
            from tile_segment.pipeline.execution.cluster import Cluster

            runner.cluster = Cluster(client, "cpu", [f"{work.url}/{MANIFEST}", *(each.url for each in result.sources)])
            reporter.note(runner.cluster.describe())
        return build_model(result, tolerance, runner)
