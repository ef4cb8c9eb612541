"""`run`: plates to tables."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from distributed import Client, fire_and_forget

from screen.detection.spec import read_model
from screen.engine import sample_tasks
from screen.engine.cluster import Pools, check_cluster, connect
from screen.engine.detect_tasks import DetectJob
from screen.engine.execute import Result, Work, execute
from screen.engine.folder import Record, RunFolder
from screen.engine.measure_tasks import Measurer
from screen.engine.parts import divide
from screen.engine.sample import Sampler
from screen.engine.scaffold_rows import ScaffoldRows
from screen.engine.scratch_rows import ScratchRows
from screen.engine.segment_tasks import Job, SegmentJob
from screen.plates.importing import check_import
from screen.plates.plate import Plate
from screen.segmentation.spec import read_segmenter
from screen.settings import Settings, load_settings
from screen.storage import Where, locate, storage_errors
from screen.verbs.analyze import check_platemap, conclude
from screen.verbs.importing import import_all, read_inputs
from screen.verbs.traits import PlateTraits, common_pixel_size, common_voxel_size, plate_traits

log = logging.getLogger(__name__)
MOST_PROBES = 64


def run(
    inputs: Where | Iterable[Where],
    out: Where,
    *,
    config: str | Path | None = None,
    client: Client | None = None,
    **options: Any,
) -> Result:
    """Detect and measure the cells of plates, and write the tables to the folder `out`.

    With a `platemap`, go on to the hits and the report.
    `inputs` are export folders, manifests or OME-Zarr plates. Running again does only what has changed.
    `options` are settings, and override the YAML file `config`. Without a `client`, or settings that name
    a cluster, one is started on this machine. Bad input raises `InputError` before any work.
    """
    settings, folder = load_settings(config, options), RunFolder(locate(out))
    check_cluster(settings, client)
    assay, imported = settings.assay or "scratch", folder.root / "images"
    with storage_errors(folder.root), ExitStack() as lock:
        stored, sources = read_inputs(inputs, settings)
        wells = {p.name: list(p.wells) for p in stored} | {p.name: list(p.fields) for p in sources}
        settings = settings.after(folder.check_usable("images", wells, assay).settings)
        traits = {plate.name: plate_traits(plate, settings) for plate in stored}
        traits |= {plate.name: plate_traits(plate, settings) for plate in sources}
        pixel_size = settings.pixel_size or common_pixel_size(traits)
        job = _job(settings, traits)
        check_platemap(settings, wells)
        check_import(sources, imported)
        with ExitStack() as cluster:
            # A given cluster is checked before any work. Our own would only idle through the import.
            pools = _start(cluster, settings, client, job) if client or settings.scheduler else None
            record, still_held = lock.enter_context(folder.writing("images", wells, assay))
            import_all(sources, imported, settings)
            pools = pools or _start(cluster, settings, client, job)
            plates = sorted(stored + [Plate(s.destination(imported)) for s in sources], key=lambda p: p.name)
            record.pixel_size, record.settings = pixel_size, settings.recorded
            record.images = {p.name: str(p.root).removeprefix(f"{folder.root}/") for p in plates}
            work = _plan(plates, traits, job, record, settings, pools)
            result = execute(work, folder, record, pools, still_held)
        conclude(folder, settings)
    return result


def _job(settings: Settings, traits: dict[str, PlateTraits]) -> Job:
    how = settings.diameter, settings.tile, settings.device
    if settings.assay != "scaffold":
        return DetectJob(read_model(settings.model), *how, exact=settings.precision == "float32")
    return SegmentJob(read_segmenter(settings.model, 3), *how, common_voxel_size(traits))


def _start(cluster: ExitStack, settings: Settings, client: Client | None, job: Job) -> Pools:
    """Connect, and have the workers load the model, all at once. Only the first is waited for."""
    pools = cluster.enter_context(connect(settings, client))
    probes = [pools.ask(sample_tasks.probe, job) for _ in range(min(pools.detecting_threads, MOST_PROBES))]
    fire_and_forget(probes)
    device, model = pools.result(probes[0]), settings.model or "the shipped model"
    log.info("Detecting with %s on %s, using %s.", model, device, pools.describe())
    return pools


def _plan(
    plates: Sequence[Plate],
    traits: dict[str, PlateTraits],
    job: Job,
    record: Record,
    settings: Settings,
    pools: Pools,
) -> Work:
    """Note in `record` what is to be done, and return it as work."""
    record.plates = {plate.name: list(plate.wells) for plate in plates}
    record.channels = {name: each.channel for name, each in traits.items()}
    record.model = {"sha256": job.model.digest, **job.model.spec.model_dump(mode="json")}
    sampler = Sampler(job, plates, record, pools, settings.contrast)
    job, record.diameter = sampler.job, sampler.job.diameter
    if isinstance(job, SegmentJob):
        record.voxel_size = job.voxel_size
        measurer: Measurer = ScaffoldRows(settings.scaffold, job.voxel_size, job.width, settings.labels)
    else:
        untimed = frozenset(name for name, each in traits.items() if each.untimed)
        measurer = ScratchRows(settings.monolayer, record.pixel_size, job.by_texture, untimed)
    return Work(
        (divide(plate.name, plate.images(record.channels[plate.name])) for plate in sampler.checked_plates()),
        {name: each.images_a_well for name, each in traits.items()},
        measurer,
        job,
    )
