"""`run`: plates to tables."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import isclose
from pathlib import Path
from typing import Any, NamedTuple

from distributed import Client

from screen.detection.size import announce, spread_out
from screen.detection.spec import read_model
from screen.engine import detect_tasks
from screen.engine.cluster import Pools, check_cluster, connect
from screen.engine.detect_tasks import DetectJob
from screen.engine.execute import Result, Work, execute
from screen.engine.folder import Estimate, Record, RunFolder
from screen.engine.parts import divide
from screen.errors import InputError
from screen.plates.channels import choose_channel
from screen.plates.images import check_size
from screen.plates.importing import SourcePlate, check_import
from screen.plates.plate import Plate
from screen.settings import Settings, load_settings
from screen.storage import Where, locate, storage_errors
from screen.verbs.importing import import_all, read_inputs

log = logging.getLogger(__name__)
IMAGES = "images"


class _Traits(NamedTuple):
    """What must be known of a plate before any work."""

    channel: str
    pixel_size: float | None
    images_a_well: int


def run(
    inputs: Where | Iterable[Where],
    out: Where,
    *,
    config: str | Path | None = None,
    client: Client | None = None,
    **options: Any,
) -> Result:
    """Detect and measure the cells of plates, and write the tables to the folder `out`.

    `inputs` are OME-Zarr plates, folders of them, or manifests. Running again does only what has changed.
    `options` are settings, and override the YAML file `config`. Without a `client`, or settings that name
    a cluster, one is started on this machine. Bad input raises `InputError` before any work.
    """
    settings, folder = load_settings(config, options), RunFolder(locate(out))
    check_cluster(settings, client)
    job = DetectJob(
        read_model(settings.model),
        settings.diameter,
        settings.tile,
        settings.device,
        settings.precision == "float32",
    )
    with storage_errors(folder.root):
        stored, sources = read_inputs(inputs, settings)
        traits = {plate.name: _traits(plate, settings) for plate in (*stored, *sources)}
        pixel_size = settings.pixel_size or _common_pixel_size(traits)
        folder.check_usable("images", traits)
        check_import(sources, folder.root / IMAGES)
        with connect(settings, client) as pools:
            device = pools.result(pools.client.submit(detect_tasks.probe, job, pure=False, **pools.detecting))
            log.info(
                "Detecting with %s on %s, using %s.",
                settings.model or "the shipped model",
                device,
                pools.describe(),
            )
            with folder.writing("images", traits) as (record, still_held):
                import_all(sources, folder.root / IMAGES, settings)
                plates = sorted(
                    stored + [Plate(s.destination(folder.root / IMAGES)) for s in sources],
                    key=lambda p: p.name,
                )
                record.plates = {plate.name: list(plate.wells) for plate in plates}
                record.images = {
                    plate.name: str(plate.root).removeprefix(f"{folder.root}/") for plate in plates
                }
                record.channels = {name: each.channel for name, each in traits.items()}
                record.model = {"sha256": job.model.digest, **job.model.spec.model_dump(mode="json")}
                record.pixel_size, record.diameter = (
                    pixel_size,
                    job.diameter or _diameter(job, plates, record, pools),
                )
                work = Work(
                    (divide(plate.name, plate.images(record.channels[plate.name])) for plate in plates),
                    {name: each.images_a_well for name, each in traits.items()},
                    replace(job, diameter=record.diameter),
                )
                return execute(work, folder, record, settings, pools, still_held)


def _traits(plate: Plate | SourcePlate, settings: Settings) -> _Traits:
    if isinstance(plate, Plate):
        field = plate.first_field()
        check_size(plate.root, field.shape)
        channels, depth, pixel_size, images = (
            field.channels,
            field.sizes["z"],
            field.pixel_size,
            len(field.times),
        )
    else:
        channels, depth, pixel_size = plate.channels, plate.depth, None
        images = len({(source.time_h, source.field) for source in plate.sources})
    if depth > 1 and not settings.assay:
        raise InputError(f"Plate {plate.name} has {depth} z planes. To project them, give --assay scratch.")
    return _Traits(choose_channel(plate.name, channels, settings.channel), pixel_size, images)


def _common_pixel_size(traits: dict[str, _Traits]) -> float | None:
    (first, size), *others = sorted((name, each.pixel_size) for name, each in traits.items())
    for name, other in others:
        if not isclose(size or 0, other or 0, rel_tol=1e-3):
            sizes = " and ".join(f"{value:g} µm" if value else "unknown" for value in (size, other))
            raise InputError(
                f"Plates {first} and {name} differ in pixel size ({sizes}). Give --pixel-size if they are "
                "really alike, or run them apart."
            )
    return size


def _diameter(job: DetectJob, plates: Sequence[Plate], record: Record, pools: Pools) -> float | None:
    """Estimate the diameter once for a folder, so that resuming or adding a plate cannot shift it."""
    if not job.model.spec.network.rescales:
        return None
    channels = sorted(set(record.channels.values()))
    estimate = record.estimate
    if estimate and estimate.model == job.model.digest and set(estimate.channels) <= set(channels):
        log.info("Cells are about %g px wide, as this run first estimated.", estimate.diameter)
        return estimate.diameter
    wells = spread_out([(plate, well) for plate in plates for well in plate.wells])
    size = None
    # The first few wells nearly always do, and listing a well on an object store takes time.
    for sample in (wells[:12], wells[12:]):
        images = [plate.images(record.channels[plate.name], [well])[well] for plate, well in sample]
        shown = [[image for image in spread_out(each, 4) if not image.problem] for each in images]
        ordered = [each[turn] for turn in range(4) for each in shown if turn < len(each)]
        if size := pools.result(
            pools.client.submit(detect_tasks.estimate, job, ordered, pure=False, **pools.detecting)
        ):
            record.estimate = Estimate(diameter=size.diameter, model=job.model.digest, channels=channels)
            break
    return announce(size)
