"""A whole run, from a scene to its labels."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from tile_segment import primitives
from tile_segment.configs.settings import Settings
from tile_segment.errors import TileSegmentError
from tile_segment.inference.devices import pick_device
from tile_segment.pipeline.checks import check_outputs, describe_inputs
from tile_segment.pipeline.execution.progress import Reporter, Tracker
from tile_segment.pipeline.execution.resources import choose_resources
from tile_segment.pipeline.execution.runner import Runner
from tile_segment.pipeline.results import Result
from tile_segment.pipeline.stages.convert import convert_to_las
from tile_segment.pipeline.stages.findings import Findings
from tile_segment.pipeline.stages.jobs import find_pieces
from tile_segment.pipeline.stages.labels import Labeller
from tile_segment.pipeline.stages.report import facts_of, write_report
from tile_segment.pipeline.stages.sampling import Sampler
from tile_segment.pipeline.stages.stitch import stitch_pieces
from tile_segment.pipeline.stages.survey import plan_jobs
from tile_segment.pipeline.stages.tile import split_into_tiles
from tile_segment.pipeline.stages.write import write_staged
from tile_segment.storage import files
from tile_segment.storage.exports.objects import object_table
from tile_segment.storage.exports.outputs import Outputs, choose_outputs
from tile_segment.storage.scans import las
from tile_segment.storage.scans.scene import (
    Scene,
    UnusableSceneError,
    file_scene,
    find_inputs,
    open_sources,
)
from tile_segment.storage.space import naming_a_full_disk
from tile_segment.storage.weights import load_object_weights, load_weights
from tile_segment.storage.work.directory import MANIFEST, open_work, read_manifest

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")


def label_scene(scene: Scene, model_digest: str, settings: Settings, runner: Runner) -> Findings:
    tiles = split_into_tiles(scene, settings, runner)
    jobs = plan_jobs(scene, tiles, settings, runner)
    merged = find_pieces(jobs, model_digest, settings, runner)
    stitched, url = stitch_pieces(merged, jobs.plan, settings.min_points, runner)
    objects = None
    if settings.objects:
        from tile_segment.pipeline.stages.objects import group_objects

        objects = group_objects(jobs, merged, stitched, url, settings, runner)
    return Findings(
        url=objects.url if objects else url,
        labeller=Labeller(scene, jobs, merged, stitched, objects, runner),
        instances=stitched.instances.table,
        surfaces=stitched.instances.surfaces,
        object_table=objects
        and object_table(objects.objects.table, objects.classes, scene, tiles.frame, objects.metres),
        classes=objects.classes if objects else {},
        scale=stitched.scale,
        jobs=len(jobs.plan),
        cells=int(stitched.cells.sum()),
        edges=merged.edges,
    )


@files.naming_remote_faults()
def run_files(
    inputs: Sequence[str],
    output: str | None,
    work_url: str | None,
    overwrite: bool,
    settings: Settings,
    client: "Client | None",
    reporter: Reporter,
) -> Result:
    resources = choose_resources(settings)
    settings = settings.model_copy(update={"model": settings.model and files.absolute(settings.model)})
    urls = find_inputs(inputs)
    opened = open_sources(urls, settings.units)
    outputs = choose_outputs(urls, output, several=len(urls) > 1 or urls[0] != files.absolute(inputs[0]))
    outputs = replace(outputs, objects=settings.objects)
    keep, work_url = work_url is not None or settings.keep_edges, files.absolute(work_url or outputs.work)
    # An interrupted run may have given some outputs their names already. Those are its own to replace.
    own = (read_manifest(work_url) or {}).get("publishing", [])
    outputs.check(overwrite, own)
    digest = check_model(settings)
    device = "" if client else f"Device: {pick_device(settings.device).description}; workers: {resources.cores}"
    files.make_folder(outputs.folder)

    with naming_a_full_disk(work_url, outputs.folder), open_work(work_url, keep) as work:
        work.record(inputs=urls, outputs=outputs.all, model=digest, settings=settings.model_dump())
        runner = Runner(work, resources, Tracker(reporter), None)
        try:
            if client:
                from tile_segment.pipeline.execution.cluster import Cluster

                shared = [f"{work_url}/{MANIFEST}", *urls, *filter(files.is_local, [outputs.folder])]
                runner.cluster = Cluster(client, settings.device, [*shared, *filter(None, [settings.model])])
                device = runner.cluster.describe()
            sources = convert_to_las(urls, opened, settings.units, runner)
            check_outputs(sources, outputs, work, settings)
            for note in (device, *describe_inputs(sources)):
                reporter.note(note)
            scene = file_scene(sources, settings.classes, settings.bounds)
            work.record(identities=[source.identity for source in sources], points=scene.points, machine=device)
            attempt = partial(_label_and_write, scene, sources, digest, outputs, settings, runner)
            found, staged = _mending(attempt, reporter)
        except TileSegmentError as error:
            begun = any(stage.done for stage in runner.tracker.stages.values())
            if work.is_new and (isinstance(error, UnusableSceneError) or not begun):
                work.discard()
            raise
        outputs.check(overwrite, own)
        work.record(publishing=outputs.all)
        outputs.publish(staged)
        if keep:
            work.record(publishing=[], finished=True)
        else:
            work.discard()
    return _summarise(found, scene, outputs, runner.tracker, work_url if keep else None)


def check_model(settings: Settings) -> str:
    """A bad model is refused before any work. Returns the digest of the surface network."""
    if settings.objects:
        load_object_weights(settings.model)
    return load_weights(settings.model).digest


def _label_and_write(
    scene: Scene, sources: list[las.Source], digest: str, outputs: Outputs, settings: Settings, runner: Runner
) -> tuple[Findings, list[str]]:
    found = label_scene(scene, digest, settings, runner)
    folder = runner.work.folder("write", found.url, outputs.all, settings.colour)
    sampler, staged = Sampler(found.labeller, folder), outputs.stage(folder.rpartition("-")[2])
    write_staged(sampler, sources, found.object_table, outputs, staged[:-2], settings, runner)
    facts = facts_of(found, sources[0], outputs.inputs, settings, runner.work.manifest["machine"], runner.tracker)
    write_report(sampler, found, facts, staged[-2:], runner)
    return found, staged


def _mending(attempt: Callable[[], T], reporter: Reporter) -> T:
    """Remove each damaged file that an attempt meets, and start again: all that is sound is skipped."""
    removed = set()
    while True:
        try:
            return attempt()
        except files.DamagedFileError as error:
            if error.url in removed:
                raise
            reporter.note(f"{error.url} is damaged, and will be made again.")
            removed.add(error.url)
            files.remove(error.url)


def _summarise(found: Findings, scene: Scene, outputs: Outputs, tracker: Tracker, work: str | None) -> Result:
    counts, objects, scale = Counter(found.instances.primitive.tolist()), found.object_table, found.scale
    return Result(
        outputs=list(outputs.scans),
        table=outputs.table,
        report=outputs.report,
        points=sum(las.open_source(url, "m").points for url in outputs.scans) if scene.bounds else scene.points,
        labelled=int(found.instances.points.sum()),
        cells=found.cells,
        jobs=found.jobs,
        instances={name: counts[kind] for kind, name in enumerate(primitives.NAMES) if counts[kind]},
        voxel_size=scale.voxel,
        noise=scale.noise,
        seconds=tracker.seconds,
        objects=dict(Counter(objects["class_name"].to_pylist()).most_common()) if objects is not None else None,
        object_table=outputs.object_table,
        work=work,
        edges=found.edges,
    )
