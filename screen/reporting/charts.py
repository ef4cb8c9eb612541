"""One look for every figure, and a figure as text that a page can hold."""

import io
import warnings
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.figure import Figure

GREY, BLUE, ORANGE, PURPLE, GREEN = "#9aa3ad", "#2166ac", "#d9601a", "#8e3b9e", "#1b8a5a"
COLOURS = (BLUE, ORANGE, GREEN, PURPLE, "#c9a100", "#d6457c", "#22a5b8", "#6b4a2b")
VERDICTS = {"slower": BLUE, "lower": BLUE, "faster": ORANGE, "higher": ORANGE, "toxic": PURPLE}
STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#6b7480",
    "legend.frameon": False,
    # A perturbation's name is text, even between dollar signs.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "platescreen",
}


class Chart(NamedTuple):
    title: str
    caption: str
    source: str
    wide: bool


@contextmanager
def styled() -> Iterator[None]:
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser draws the text.
        yield


def canvas(
    rows: int = 1, columns: int = 1, wide: bool = False, height: float = 3.3, **options: Any
) -> tuple[Figure, Any]:
    figure = Figure((11 if wide else 5.3, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options).ravel()


def finish(figure: Figure, title: str, caption: str) -> Chart:
    figure.savefig(buffer := io.BytesIO(), format="svg", dpi=150, metadata={"Date": None})
    source = "data:image/svg+xml;base64," + b64encode(buffer.getvalue()).decode()
    return Chart(title, caption, source, figure.get_figwidth() > 8)


def legend(axes: Any, entries: dict[str, Any], **options: Any) -> None:
    if entries:
        axes.legend(list(entries.values()), [short(name) for name in entries], handletextpad=0.3, **options)


def short(name: str) -> str:
    return name if len(name) <= 28 else f"{name[:27]}…"
