"""`run`: plates to tables."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from math import isclose
from pathlib import Path
from typing import Any

from distributed import Client

from screen.detection.spec import read_model
from screen.engine import sample_tasks
from screen.engine.cluster import Pools, check_cluster, connect
from screen.engine.detect_tasks import DetectJob
from screen.engine.execute import Result, Work, execute, with_stated_pixel_size
from screen.engine.folder import Record, RunFolder
from screen.engine.measure_tasks import Measurer
from screen.engine.parts import divide
from screen.engine.sample import Sampler
from screen.engine.scaffold_rows import ScaffoldRows
from screen.engine.scratch_rows import ScratchRows
from screen.engine.segment_tasks import Job, SegmentJob
from screen.errors import InputError
from screen.plates.importing import check_import
from screen.plates.plate import Plate
from screen.segmentation.spec import read_segmenter
from screen.settings import Settings, load_settings
from screen.storage import Where, locate, storage_errors
from screen.verbs.analyze import check_platemap, conclude
from screen.verbs.importing import PlateTraits, import_all, plate_traits, read_inputs

log = logging.getLogger(__name__)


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
        settings = with_stated_pixel_size(settings, folder.check_usable("images", wells, assay))
        traits = {plate.name: plate_traits(plate, settings) for plate in stored}
        traits |= {plate.name: plate_traits(plate, settings) for plate in sources}
        pixel_size = settings.pixel_size or _common_pixel_size(traits)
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
            record.pixel_size = pixel_size
            record.images = {p.name: str(p.root).removeprefix(f"{folder.root}/") for p in plates}
            work = _plan(plates, traits, job, record, settings, pools)
            result = execute(work, folder, record, settings, pools, still_held)
        conclude(folder, settings)
    return result


def _job(settings: Settings, traits: dict[str, PlateTraits]) -> Job:
    how = settings.diameter, settings.tile, settings.device
    if settings.assay != "scaffold":
        return DetectJob(read_model(settings.model), *how, exact=settings.precision == "float32")
    (first, voxel), *others = sorted((name, each.voxel_size or ()) for name, each in traits.items())
    for name, other in others:
        if not isclose(voxel[0], other[0], rel_tol=1e-3):
            raise InputError(
                f"Plates {first} and {name} differ in their z step ({voxel[0]:g} and {other[0]:g} µm). Give "
                "--voxel-size if they are really alike, or run them apart."
            )
    return SegmentJob(read_segmenter(settings.model, 3), *how, (voxel[0], voxel[1], voxel[2]))


def _start(cluster: ExitStack, settings: Settings, client: Client | None, job: Job) -> Pools:
    """Connect, and have a worker load the model."""
    pools = cluster.enter_context(connect(settings, client))
    device, model = pools.result(pools.ask(sample_tasks.probe, job)), settings.model or "the shipped model"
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
        measurer = ScratchRows(settings.monolayer, record.pixel_size, job.by_texture)
    return Work(
        (divide(plate.name, plate.images(record.channels[plate.name])) for plate in sampler.checked_plates()),
        {name: each.images_a_well for name, each in traits.items()},
        measurer,
        job,
    )


def _common_pixel_size(traits: dict[str, PlateTraits]) -> float | None:
    (first, size), *others = sorted((name, each.pixel_size) for name, each in traits.items())
    for name, other in others:
        if not isclose(size or 0, other or 0, rel_tol=1e-3):
            sizes = " and ".join(f"{value:g} µm" if value else "unknown" for value in (size, other))
            raise InputError(
                f"Plates {first} and {name} differ in pixel size ({sizes}). Give --pixel-size if they are "
                "really alike, or run them apart."
            )
    return size
