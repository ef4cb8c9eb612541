"""What a vendor's convention consists of, and what is learnt by it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import ParseError

from screen.errors import InputError
from screen.plates.sources import UNNAMED_CHANNEL


@dataclass(slots=True)
class Shot:
    """One image file, in the vendor's own terms."""

    path: str
    well: str
    field: int = 0
    channel: str = UNNAMED_CHANNEL
    z: float = 0.0
    tick: int = 0
    """The number of the time point."""
    hours: float | None = None
    """The time point's hours, where the name states them."""
    clock: float | None = None
    """When it was taken, in seconds from any fixed moment."""
    step: str = ""
    """The part of the protocol, where two parts may use one channel."""
    position: tuple[float, float] | None = None
    """In µm, down and to the right, from any point that the well's fields share."""
    missing: bool = False


@dataclass
class Acquisition:
    """One plate's files in one folder."""

    vendor: "Vendor"
    home: Path
    name: str
    """As the files state it, or else empty."""
    shots: list[Shot] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)
    """By the channel's code, as is `emission`."""
    emission: dict[str, float] = field(default_factory=dict)
    pixel_size: float | None = None
    z_step: float | None = None
    notes: list[str] = field(default_factory=list)
    read: list[Path] = field(default_factory=list)
    """The files, other than images, that were used."""


Groups = dict[str, str]


@dataclass(frozen=True)
class Vendor:
    """A new vendor needs a `name` and `patterns`, which match a file's whole name less its suffix.

    Their groups are `well` (or `row` and `column`), and any of `plate`, `field`, `channel`, `z`,
    `step`, `tick` and `time`, which is in hours unless it has units.
    """

    name: str
    patterns: Sequence[str]
    folders: str = "images?"
    """Folders within a plate's own. This pattern may have groups too."""
    skipped: Mapping[str, str] = field(default_factory=dict)
    """The reason to ignore the names that each pattern finds."""
    first_tick: int = 1
    habit: str | None = None
    spans_folders: bool = False
    """Whether a plate's name is so surely its own that files in other folders may join it."""
    barcoded: bool = False
    """Whether a later acquisition under one name is the same plate, imaged again."""
    adjust: Callable[[Groups], None] | None = None
    """Changes a file's groups."""
    index: str | None = None
    """The name of the file that lists the images."""
    read_index: Callable[[Path, "Vendor"], Acquisition] | None = None
    complete: Callable[[Acquisition], None] | None = None
    """Adds what the images' headers, or the files beside them, say."""


class Unrecognised(Exception):
    """The names only looked like this vendor's."""


@contextmanager
def reading_index(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ParseError, LookupError, TypeError, ValueError, OSError) as error:
        raise InputError(
            f"{path}: the index cannot be read ({type(error).__name__}: {error}). Export it again, or move "
            "it away to go by the images' names alone."
        ) from error


def find_beside(folders: Sequence[Path], pattern: str) -> Path | None:
    """Return the first file in `folders` with such a name, in either case."""
    name = re.compile(pattern, re.IGNORECASE)
    for folder in folders:
        if found := sorted(path.name for path in folder.iterdir() if name.fullmatch(path.name)):
            return folder / found[0]
    return None
