"""`analyze`: tables of wells to plate quality, hits, classes and the report."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from screen.analysis import store
from screen.analysis.settings import AnalysisSettings
from screen.analysis.store import Request
from screen.engine.folder import RECORD, Record, RunFolder
from screen.engine.lock import locked
from screen.errors import InputError
from screen.fingerprint import fingerprint
from screen.settings import Settings, load_settings
from screen.storage import Location, Where, locate, stamp, storage_errors

if TYPE_CHECKING:
    import pandas as pd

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
        request = _request(settings, _remembered(RunFolder(place)))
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
            log.info("The results are up to date, and the report is %s.", folder.root / store.REPORT)
            return
    elif stored.made_from:
        store.withdraw(folder.root, stored.request)
    if request.platemap and (settings.platemap or Path(request.platemap).exists()):
        _report(folder, refresh(folder, request))
    elif stored.made_from and not store.recall(folder.root).made_from:
        why = f"their plate map, {request.platemap}, is gone" if request.platemap else "there is no plate map"
        log.warning("The earlier hits and report are out of date, and were removed: %s. Run `analyze`.", why)
    else:
        log.info("For hits, give --platemap. `platescreen report` shows the wells without one.")


def is_current(folder: RunFolder, stored: store.Record) -> bool:
    """Say whether the stored results are those of the folder's tables and the request's files as they are.

    A file that is gone has not changed, so a folder that was copied elsewhere keeps its results.
    """
    if stored.made_from is None:
        return False
    unchanged = _stamps(stored.request).items() <= stored.stamps.items()
    return unchanged and stored.made_from == _made_from(folder, stored.request)


def refresh(folder: RunFolder, request: Request) -> Outcome:
    """Analyse the folder's wells, and store the results."""
    return _store(folder, *_analyse(folder, request))


def _remembered(folder: RunFolder) -> Request:
    """A run starts again from the run's own settings. A folder of results has only its last ones."""
    record, request = folder.record(), store.recall(folder.root).request
    if request.table or request.run:
        return request
    return request.model_copy(update={"analysis": AnalysisSettings(**record.settings.get("analysis", {}))})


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
    run = RunFolder(request.run_folder(folder.root))
    receipts = run.receipts() if not request.table and (run.root / RECORD).exists() else {}
    parts = [(name, each.method, each.inputs, each.failures) for name, each in receipts.items()]
    return fingerprint(VERSION, request.model_dump(mode="json"), parts)


def _stamps(request: Request) -> dict[str, str]:
    files = (Path(name) for name in (request.table, request.platemap) if name)
    return {str(path): stamp(path.stat()) for path in files if path.exists()}


def _in_new_folder(folder: RunFolder, request: Request) -> Outcome:
    """Nothing is written until the input has proved good."""
    tables, made = _analyse(folder, request)
    plates: dict[str, list[str]] = {
        plate: [] for plate in tables["plates" if "hits" in tables else "specimens"]["plate"]
    }
    with folder.writing("table", plates) as (record, _):
        record.plates = plates
        folder.save(record)
        return _report(folder, _store(folder, tables, made))


def _analyse(folder: RunFolder, request: Request) -> tuple[dict[str, "pd.DataFrame"], store.Record]:
    from screen.analysis.pipeline import analyse
    from screen.analysis.scaffolds import compare_scaffolds
    from screen.analysis.sources import read_inputs, read_specimens

    # Taken first, so that a file saved meanwhile leaves the results out of date.
    made_from, stamps = _made_from(folder, request), _stamps(request)
    run = RunFolder(request.run_folder(folder.root))
    record = Record() if request.table else run.record()
    if record.source == "loose images":
        raise InputError(
            f"{run.root}: these are loose images, with no wells to compare. Use `run --assay scaffold`."
        )
    if record.assay == "scaffold":
        tables, warnings = compare_scaffolds(*read_specimens(request, run.root, record.plates))
        findings: dict[str, Any] = {"warnings": warnings}
    else:
        tables, found = analyse(*read_inputs(request, run.root, record.plates), request.analysis)
        findings = found.model_dump()
    return tables, store.Record(request=request, made_from=made_from, stamps=stamps, findings=findings)


def _store(folder: RunFolder, tables: dict[str, "pd.DataFrame"], record: store.Record) -> Outcome:
    store.save(folder.root, tables, record)
    for warning in record.findings["warnings"]:
        log.warning("%s", warning)
    if (hits := tables.get("hits")) is not None and not hits["p_value"].count():
        log.warning("Nothing could be tested, so the lack of hits means nothing.")
    elif hits is not None:
        verdicts = ", ".join(
            f"{n:,} {verdict}" for verdict, n in hits["verdict"][hits["hit"]].value_counts().items()
        )
        log.info(
            "Hits in %s at a false discovery rate of %g: %s, of %s tested.",
            *(record.findings["readout"], record.request.analysis.fdr, verdicts or "none"),
            f"{hits['p_value'].count():,}",
        )
    return Outcome(folder.root, tables, record.findings["warnings"])


def _report(folder: RunFolder, outcome: Outcome) -> Outcome:
    from screen.reporting.page import write_report

    write_report(folder)
    return outcome
