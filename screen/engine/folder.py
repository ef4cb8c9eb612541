"""A run folder: its record, its parts, and the receipts that say which parts are done."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from screen.engine.lock import LOCK, locked
from screen.errors import InputError
from screen.plates.sources import MOST_WITHDRAWN
from screen.storage import (
    DRAFTS,
    Location,
    list_stamps,
    locate,
    read_many,
    remove_tree,
    retrying,
    write_atomically,
)
from screen.tables.schemas import ASSAY_TABLES, Tables

FORMAT_VERSION = 1
RECORD = "run.json"
RECORD_KEY = "platescreen_run"
POINTS, RECEIPTS, LABELS = "points", "receipts", "labels"


class Estimate(BaseModel):
    diameter: float
    model: str
    channels: list[str]
    """The model's digest and the channels that it was estimated with. With others, it is estimated again."""


class Record(BaseModel):
    """What was asked of the folder's latest run, and what stays frozen for the next."""

    format_version: int = FORMAT_VERSION
    assay: str = "scratch"
    source: str = "images"
    """`images` for `run`, `points` for `measure`, `table` for `analyze` and `loose images` for `segment`."""
    plates: dict[str, list[str]] = {}
    """Each plate's wells."""
    images: dict[str, str] = {}
    """Where each plate or loose image is: a URL, an absolute path, or a path within the folder."""
    channels: dict[str, str] = {}
    """The channel that each plate's cells were found in."""
    estimate: Estimate | None = None
    transmitted: dict[str, bool] = {}
    """For each channel that has been judged, whether it is transmitted light."""
    diameter: float | None = None
    pixel_size: float | None = None
    voxel_size: tuple[float, float, float] | None = None
    model: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    versions: dict[str, str] = {}
    detection: str | None = None
    """The fingerprint that the points are stored under."""
    method: str = ""
    """A fingerprint of all that decides the tables, apart from the images."""


class Receipt(BaseModel):
    """Written last for a part, and removed first."""

    plate: str
    wells: list[str]
    method: str
    inputs: str
    """A fingerprint of the part's images or points."""
    failures: dict[str, str]
    """The reason for each failed well."""
    seconds: dict[str, float]
    """Worker time spent in each stage."""
    workers: dict[str, list[str]]
    """Who detected and who measured."""


class RunFolder:
    def __init__(self, root: Location) -> None:
        self.root = root

    @cached_property
    def tables(self) -> Tables:
        """Those that are written in parts."""
        return ASSAY_TABLES[self.record().assay]

    def plate_root(self, where: str) -> Location:
        """Locate a plate by its entry in the record."""
        return locate(where) if "://" in where or where.startswith("/") else self.root / where

    def record(self) -> Record:
        """Return the record of an existing run."""
        if isinstance(self.root, Path) and not self.root.exists():
            raise InputError(f"{self.root}: there is no such folder. Give the one that -o named.")
        try:
            stored = json.loads((self.root / RECORD).read_bytes())
            version = stored[RECORD_KEY]["format_version"]
            if version > FORMAT_VERSION:
                raise InputError(
                    f"{self.root}: the run has format {version}, and this platescreen reads up to "
                    f"{FORMAT_VERSION}. Upgrade platescreen."
                )
            return Record.model_validate(stored[RECORD_KEY])
        except (
            FileNotFoundError,
            NotADirectoryError,
            KeyError,
            TypeError,
            json.JSONDecodeError,
            ValidationError,
        ) as error:
            raise InputError(
                f"{self.root}: this is not a platescreen run. Give the folder that -o named."
            ) from error

    def check_usable(
        self, source: str, plates: Mapping[str, Collection[str]], assay: str = "scratch"
    ) -> Record:
        """Return the record to carry on from, having refused a folder that holds anything else."""
        elsewhere = "It is left alone; choose another folder with -o."
        if self.root.is_file():
            raise InputError(f"{self.root}: this is a file, not a folder. {elsewhere}")
        if not self.root.exists() or all(_is_scrap(path.name) for path in self.root.iterdir()):
            return Record(source=source, assay=assay)
        if not (self.root / RECORD).exists():
            raise InputError(
                f"{self.root}: the folder is not empty, and is not a platescreen run. {elsewhere}"
            )
        record = self.record()
        if record.source != source:
            raise InputError(
                f"{self.root}: the folder holds a run on {record.source}, not {source}. {elsewhere}"
            )
        if record.method and record.assay != assay:
            raise InputError(
                f"{self.root}: the folder holds a {record.assay} assay, not a {assay} one. {elsewhere}"
            )
        if record.method or source == "table":
            self._check_nothing_is_lost(record, plates)
        return record.model_copy(update={"assay": assay})

    def _check_nothing_is_lost(self, record: Record, plates: Mapping[str, Collection[str]]) -> None:
        """A few wells may be withdrawn from a plate. More than that is another input, given by mistake."""
        measured = set(record.plates)
        if record.method and measured - plates.keys():
            measured = {receipt.plate for receipt in self.receipts().values()}
        for plate, wells in record.plates.items():
            lost = set(wells) - set(plates.get(plate, ()))
            if (len(lost) > MOST_WITHDRAWN * len(wells)) if plate in plates else (plate in measured):
                what = f"{len(lost)} wells of plate {plate}" if plate in plates else f"plate {plate}"
                raise InputError(
                    f"{self.root}: the folder holds results for {what}, which the input lacks. "
                    "To add images, give the earlier ones too. Otherwise choose another folder with -o."
                )

    @contextmanager
    def writing(
        self, source: str, plates: Mapping[str, Collection[str]], assay: str = "scratch"
    ) -> Iterator[tuple[Record, Callable[[], None]]]:
        """Lock the folder. Yield its record, and a check that the lock is still held."""
        self.check_usable(source, plates, assay)
        if isinstance(self.root, Path):
            try:
                self.root.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(
                    f"{self.root}: cannot make the folder ({error.strerror}). Choose another."
                ) from error
        with locked(self.root) as still_held:
            record = self.check_usable(source, plates, assay)
            # So that `status` knows what is pending, from the start of a first import.
            record.plates = record.plates if record.method else {name: list(w) for name, w in plates.items()}
            self.save(record)
            yield record, still_held

    def save(self, record: Record) -> None:
        content = json.dumps({RECORD_KEY: record.model_dump(mode="json")}).encode()
        retrying(lambda: write_atomically(self.root / RECORD, content))

    def part(self, table: str, name: str) -> Location:
        return self.root / table / f"{name}.parquet"

    def stored(self, table: str) -> set[str]:
        """Return the names of the parts that `table` has."""
        return {
            name.rpartition(".")[0] for name in list_stamps(self.root / table) if not name.startswith(".")
        }

    def receipts(self) -> dict[str, Receipt]:
        """Return the receipts of the parts that are whole, by the parts' names."""
        names = sorted(set.intersection(*map(self.stored, (*self.tables, RECEIPTS))))
        try:
            texts = read_many(self.root / RECEIPTS, [f"{name}.json" for name in names])
        except FileNotFoundError:
            return self.receipts()  # A run in progress has just withdrawn one.
        receipts = {}
        for name, text in zip(names, texts, strict=True):
            with suppress(ValidationError):  # Cut short by a power failure, so the part is redone.
                receipts[name] = Receipt.model_validate_json(text)
        return receipts

    def withdraw(self, name: str) -> None:
        """Remove a part's rows from the tables, and keep its points."""
        (self.root / RECEIPTS / f"{name}.json").unlink(missing_ok=True)
        for table in self.tables:
            self.part(table, name).unlink(missing_ok=True)
        if "nuclei" in self.tables:
            remove_tree(self.root / LABELS / name)

    def sweep(self) -> None:
        """Remove the drafts that a killed run left."""
        if isinstance(self.root, Path):
            for folder in (".", *self.tables, POINTS, RECEIPTS):
                for draft in (self.root / folder).glob(DRAFTS):
                    draft.unlink(missing_ok=True)

    def write_receipt(self, name: str, receipt: Receipt) -> None:
        retrying(
            lambda: write_atomically(
                self.root / RECEIPTS / f"{name}.json", receipt.model_dump_json().encode()
            )
        )


def _is_scrap(name: str) -> bool:
    """Say whether a file is one that we, or a file browser, leave in a folder that is empty to its user."""
    return name in (LOCK, ".DS_Store", "Thumbs.db") or fnmatch(name, DRAFTS)
