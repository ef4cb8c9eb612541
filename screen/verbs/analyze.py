"""`analyze`: tables of wells to plate quality, hits, classes and the report."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from screen.analysis import store
from screen.analysis.store import Request
from screen.engine.folder import RECORD, RunFolder
from screen.engine.lock import locked
from screen.errors import InputError
from screen.fingerprint import fingerprint
from screen.settings import Settings, load_settings
from screen.storage import Location, Where, list_stamps, locate, stamp, storage_errors

if TYPE_CHECKING:
    import pandas as pd

    from screen.analysis.annotate import Measured
    from screen.analysis.pipeline import Analysis

log = logging.getLogger(__name__)
VERSION = 1
"""Of the method. Raising it makes every folder's analysis out of date."""


@dataclass(frozen=True)
class Outcome:
    """What an analysis found. The same tables are in `folder`."""

    folder: Location
    tables: dict[str, "pd.DataFrame"]
    warnings: list[str]

    @property
    def hits(self) -> "pd.DataFrame":
        return self.tables["hits"]

    @property
    def report(self) -> Location:
        return self.folder / store.REPORT


def analyze(
    source: Where,
    out: Where | None = None,
    *,
    readout: str | None = None,
    config: str | Path | None = None,
    **options: Any,
) -> Outcome:
    """Score a run's wells, or a table with `plate`, `well` and numbers, and write the report.

    A table needs the folder `out`. A folder remembers its plate map. `options` are settings, such as
    `platemap`, and override the YAML file `config`. No cell is detected or measured again.
    """
    if readout is not None:
        options["analysis"] = {**options.get("analysis", {}), "readout": readout}
    settings, place = load_settings(config, options), locate(source)
    with storage_errors(locate(out or source)):
        if isinstance(place, Path) and not (place / RECORD).exists() and not place.is_dir():
            return _analyze_table(place, out, settings)
        folder = RunFolder(place)
        of_the_run = folder.record().settings.get("analysis", {})
        if out is not None and locate(out) != place:
            raise InputError(f"{place}: a run's results are written in its own folder. Leave out -o.")
        with locked(place):
            earlier = Request(**dict(store.recall(place).request) | {"analysis": of_the_run})
            return _redo(folder, _request(settings, earlier))


def check_platemap(settings: Settings, plates: Mapping[str, Sequence[str]]) -> None:
    """Refuse a plate map that cannot be read, or that fits none of the wells of `plates`."""
    if settings.platemap:
        import pandas as pd

        places = [(plate, well) for plate, wells in plates.items() for well in wells]
        _platemap(
            settings.platemap, _request(settings, Request()), pd.DataFrame(places, columns=["plate", "well"])
        )


def conclude(folder: RunFolder, settings: Settings) -> None:
    """Bring the hits and the report up to date with a run's tables. The caller holds the folder's lock."""
    stored = store.recall(folder.root)
    request = _request(settings, stored.request)
    if is_current(folder, stored.model_copy(update={"request": request})):
        if (folder.root / store.REPORT).exists():
            log.info("The hits are up to date, and the report is %s.", folder.root / store.REPORT)
            return
    elif stored.made_from:
        store.withdraw(folder.root, stored.request)
    if request.platemap and (settings.platemap or Path(request.platemap).exists()):
        _redo(folder, request)
    elif stored.made_from and not (folder.root / "hits").exists():
        why = f"their plate map, {request.platemap}, is gone" if request.platemap else "there is no plate map"
        log.warning("The earlier hits and report are out of date, and were removed: %s. Run `analyze`.", why)


def is_current(folder: RunFolder, stored: store.Record) -> bool:
    """Say whether the stored results are those of the folder's tables and the request's files as they are."""
    return stored.made_from is not None and stored.made_from == _made_from(folder, stored.request)


def refresh(folder: RunFolder, request: Request) -> "Analysis":
    """Analyse the folder's wells, and store the results."""
    made_from = _made_from(folder, request)
    analysis = _analyse(*_inputs(folder, request), request)
    _store(folder, request, made_from, analysis)
    return analysis


def _request(settings: Settings, earlier: Request) -> Request:
    """Return `earlier`, with what the settings state in its place."""
    stated: dict[str, Any] = {
        name: getattr(settings, name)
        for name in ("columns", "controls")
        if getattr(settings, name) != getattr(Request(), name)
    }
    if settings.platemap:
        path = str(settings.platemap.resolve())
        # Names for another map's columns and controls would not fit this one.
        earlier = earlier if path == earlier.platemap or earlier.table else Request(analysis=earlier.analysis)
        stated["platemap"] = path
    analysis = earlier.analysis.model_copy(update=settings.analysis.model_dump(exclude_unset=True))
    return earlier.model_copy(update=stated | {"analysis": analysis})


def _made_from(folder: RunFolder, request: Request) -> str:
    files = [Path(name) for name in (request.table, request.platemap) if name]
    stamps = [stamp(path.stat()) if path.exists() else None for path in files]
    return fingerprint(
        VERSION, request.model_dump(mode="json"), stamps, list_stamps(folder.root / "profiles")
    )


def _analyze_table(path: Path, out: Where | None, settings: Settings) -> Outcome:
    if not path.exists():
        raise InputError(
            f"{path}: there is no such file or folder. Give a run's folder, or a table of wells."
        )
    if out is None:
        raise InputError(f"{path}: a table's results need a folder. Name one with -o.")
    folder, request = (
        RunFolder(locate(out)),
        _request(settings, Request()).model_copy(update={"table": str(path)}),
    )
    made_from = _made_from(folder, request)
    # Nothing is written until the input has proved good.
    measured, platemap = _inputs(folder, request)
    plates = measured.places["plate"].unique()
    folder.check_usable("table", plates)
    analysis = _analyse(measured, platemap, request)
    with folder.writing("table", plates) as (record, _):
        record.plates = {plate: [] for plate in plates}
        record.versions = {name: version(name) for name in ("platescreen", "numpy", "scipy", "pandas")}
        folder.save(record)
        _store(folder, request, made_from, analysis)
        return _report(folder, analysis)


def _redo(folder: RunFolder, request: Request) -> Outcome:
    return _report(folder, refresh(folder, request))


def _inputs(folder: RunFolder, request: Request) -> tuple["Measured", "pd.DataFrame | None"]:
    from screen.analysis import sources

    path = request.platemap
    if request.table:
        measured, names_perturbations = sources.from_table(Path(request.table), request.columns)
        path = path or (request.table if names_perturbations else None)
    else:
        measured = sources.from_run(folder.root, folder.record().plates, request.analysis.readout)
    if path is None:
        return measured, None
    platemap = _platemap(Path(path), request, measured.places)
    if path == request.table:
        platemap = platemap.drop(columns=list(measured.numbers), errors="ignore")
    return measured, platemap


def _platemap(path: Path, request: Request, places: "pd.DataFrame") -> "pd.DataFrame":
    from screen.analysis.annotate import for_plates
    from screen.plates.platemap import read_platemap

    return for_plates(read_platemap(path, request.columns, request.controls), places, path)


def _analyse(measured: "Measured", platemap: "pd.DataFrame | None", request: Request) -> "Analysis":
    from screen.analysis.pipeline import analyse

    return analyse(measured, platemap, request.analysis)


def _store(folder: RunFolder, request: Request, made_from: str, analysis: "Analysis") -> None:
    tables, findings = analysis
    store.save(
        folder.root,
        tables,
        store.Record(request=request, made_from=made_from, findings=findings.model_dump()),
    )
    for warning in findings.warnings:
        log.warning("%s", warning)
    hits = tables["hits"]
    verdicts = ", ".join(
        f"{n:,} {verdict}" for verdict, n in hits["verdict"][hits["hit"]].value_counts().items()
    )
    log.info(
        "Hits in %s at a false discovery rate of %g: %s, of %s tested.",
        *(findings.readout, request.analysis.fdr, verdicts or "none", f"{hits['p_value'].count():,}"),
    )


def _report(folder: RunFolder, analysis: "Analysis") -> Outcome:
    from screen.reporting.page import write_report

    write_report(folder)
    return Outcome(folder.root, analysis.tables, analysis.findings.warnings)
