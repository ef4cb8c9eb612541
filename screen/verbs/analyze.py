"""`analyze`: tables of wells to plate quality, hits, classes and the report."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from screen.analysis import store
from screen.analysis.settings import AnalysisSettings
from screen.analysis.store import Request
from screen.engine.folder import RunFolder
from screen.engine.lock import locked
from screen.errors import InputError
from screen.fingerprint import fingerprint
from screen.settings import Settings, load_settings
from screen.storage import Location, Where, list_stamps, locate, stamp, storage_errors

if TYPE_CHECKING:
    import pandas as pd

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

    The results go to `out`, which for a run is by default its own folder. A folder remembers its plate map.
    `options` are settings, such as `platemap`, and override the YAML file `config`.
    """
    if readout is not None:
        options["analysis"] = {**options.get("analysis", {}), "readout": readout}
    settings, place = load_settings(config, options), locate(source)
    with storage_errors(locate(out or source)):
        if isinstance(place, Path) and not place.is_dir():
            if not place.exists():
                raise InputError(
                    f"{place}: there is no such file or folder. Give a run's folder, or a table."
                )
            if out is None:
                raise InputError(f"{place}: a table's results need a folder. Name one with -o.")
            return _in_new_folder(RunFolder(locate(out)), _request(settings, Request(table=str(place))))
        of_the_run = AnalysisSettings(**RunFolder(place).record().settings.get("analysis", {}))
        request = _request(settings, store.recall(place).request.model_copy(update={"analysis": of_the_run}))
        if out is not None and locate(out) != place:
            origin = {} if request.table or request.run else {"run": str(place)}
            return _in_new_folder(RunFolder(locate(out)), request.model_copy(update=origin))
        with locked(place):
            return _report(RunFolder(place), refresh(RunFolder(place), request))


def check_platemap(settings: Settings, plates: Mapping[str, Sequence[str]]) -> None:
    """Refuse a plate map that cannot be read, or that fits none of the wells of `plates`."""
    if settings.platemap:
        from screen.analysis.sources import fitting_platemap, places_of

        fitting_platemap(_request(settings, Request()), places_of(plates))


def conclude(folder: RunFolder, settings: Settings) -> None:
    """Bring the hits and the report up to date with a run's tables. The caller holds the folder's lock."""
    stored = store.recall(folder.root)
    request = _request(settings, Request() if settings.platemap else stored.request)
    if is_current(folder, stored.model_copy(update={"request": request})):
        if (folder.root / store.REPORT).exists():
            log.info("The hits are up to date, and the report is %s.", folder.root / store.REPORT)
            return
    elif stored.made_from:
        store.withdraw(folder.root, stored.request)
    if request.platemap and (settings.platemap or Path(request.platemap).exists()):
        _report(folder, refresh(folder, request))
    elif stored.made_from and not (folder.root / "hits").exists():
        why = f"their plate map, {request.platemap}, is gone" if request.platemap else "there is no plate map"
        log.warning("The earlier hits and report are out of date, and were removed: %s. Run `analyze`.", why)


def is_current(folder: RunFolder, stored: store.Record) -> bool:
    """Say whether the stored results are those of the folder's tables and the request's files as they are."""
    return stored.made_from is not None and stored.made_from == _made_from(folder, stored.request)


def refresh(folder: RunFolder, request: Request) -> "Analysis":
    """Analyse the folder's wells, and store the results."""
    analysis, record = _analyse(folder, request)
    _store(folder, analysis, record)
    return analysis


def _request(settings: Settings, earlier: Request) -> Request:
    """Return `earlier`, with what the settings state in its place."""
    stated: dict[str, Any] = {
        name: getattr(settings, name)
        for name in ("columns", "controls")
        if getattr(settings, name) != getattr(Request(), name)
    }
    if settings.platemap:
        stated["platemap"] = str(settings.platemap.resolve())
        if stated["platemap"] != earlier.platemap and not earlier.table:
            # The names of another map's columns and controls would not fit this one.
            earlier = Request(run=earlier.run, analysis=earlier.analysis)
    analysis = earlier.analysis.model_copy(update=settings.analysis.model_dump(exclude_unset=True))
    return earlier.model_copy(update=stated | {"analysis": analysis})


def _made_from(folder: RunFolder, request: Request) -> str:
    files = [Path(name) for name in (request.table, request.platemap) if name]
    stamps = [stamp(path.stat()) if path.exists() else None for path in files]
    parts = list_stamps(request.run_folder(folder.root) / "profiles")
    return fingerprint(VERSION, request.model_dump(mode="json"), stamps, parts)


def _in_new_folder(folder: RunFolder, request: Request) -> Outcome:
    """Nothing is written until the input has proved good."""
    analysis, made = _analyse(folder, request)
    plates: dict[str, list[str]] = {plate: [] for plate in analysis.tables["plates"]["plate"]}
    with folder.writing("table", plates) as (record, _):
        record.plates = plates
        folder.save(record)
        _store(folder, analysis, made)
        return _report(folder, analysis)


def _analyse(folder: RunFolder, request: Request) -> tuple["Analysis", store.Record]:
    from screen.analysis.pipeline import analyse
    from screen.analysis.sources import read_inputs

    # Taken first, so that a file saved meanwhile leaves the results out of date.
    made_from, run = _made_from(folder, request), RunFolder(request.run_folder(folder.root))
    plates = {} if request.table else run.record().plates
    analysis = analyse(*read_inputs(request, run.root, plates), request.analysis)
    return analysis, store.Record(
        request=request, made_from=made_from, findings=analysis.findings.model_dump()
    )


def _store(folder: RunFolder, analysis: "Analysis", record: store.Record) -> None:
    tables, findings = analysis
    store.save(folder.root, tables, record)
    for warning in findings.warnings:
        log.warning("%s", warning)
    hits = tables["hits"]
    verdicts = ", ".join(
        f"{n:,} {verdict}" for verdict, n in hits["verdict"][hits["hit"]].value_counts().items()
    )
    log.info(
        "Hits in %s at a false discovery rate of %g: %s, of %s tested.",
        *(findings.readout, record.request.analysis.fdr, verdicts or "none", f"{hits['p_value'].count():,}"),
    )


def _report(folder: RunFolder, analysis: "Analysis") -> Outcome:
    from screen.reporting.page import write_report

    write_report(folder)
    return Outcome(folder.root, analysis.tables, analysis.findings.warnings)
