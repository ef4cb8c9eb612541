"""platescreen: high-throughput microscopy screens, from plates to tables.

Each verb is imported when it is first used, so that `import screen` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from screen.errors import InputError, RunError, UnreadableImages

if TYPE_CHECKING:
    from screen.plates.as_xarray import open_plate
    from screen.verbs.analyze import analyze
    from screen.verbs.demo import demo
    from screen.verbs.detect import detect
    from screen.verbs.importing import import_plates
    from screen.verbs.measure import measure
    from screen.verbs.platemap import platemap
    from screen.verbs.query import query, status
    from screen.verbs.report import report
    from screen.verbs.run import run
    from screen.verbs.segment import segment
    from screen.verbs.simulate import simulate
    from screen.verbs.train import evaluate, train

_HOMES = {
    "analyze": "verbs.analyze",
    "demo": "verbs.demo",
    "detect": "verbs.detect",
    "evaluate": "verbs.train",
    "import_plates": "verbs.importing",
    "measure": "verbs.measure",
    "open_plate": "plates.as_xarray",
    "platemap": "verbs.platemap",
    "query": "verbs.query",
    "report": "verbs.report",
    "run": "verbs.run",
    "segment": "verbs.segment",
    "simulate": "verbs.simulate",
    "status": "verbs.query",
    "train": "verbs.train",
}
__all__ = [
    "InputError",
    "RunError",
    "UnreadableImages",
    "analyze",
    "demo",
    "detect",
    "evaluate",
    "import_plates",
    "measure",
    "open_plate",
    "platemap",
    "query",
    "report",
    "run",
    "segment",
    "simulate",
    "status",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'screen' has no attribute {name!r}")
    return getattr(import_module(f"screen.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
