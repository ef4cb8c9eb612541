import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

# The tests run in two processes, whose threads would otherwise spin, waiting for each other's cores.
os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

SHARED = Path(__file__).resolve().parents[2] / "shared"
OFFLINE = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
OFFLINE += ["--disable-component-update", "--disable-sync"]


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the public data sets, in a folder named `shared` beside the checkout")
    return SHARED


@pytest.fixture(scope="session")
def client():
    """A real cluster of two worker processes, started once."""
    from distributed import Client

    from screen.engine.local import local_cluster

    with local_cluster([], 2) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="session")
def command():
    """Runs `platescreen` in a process of its own."""

    def run(*arguments, env=None, **options):
        line = [sys.executable, "-m", "screen", *map(str, arguments)]
        return subprocess.run(
            line, capture_output=True, text=True, env=os.environ | (env or {}), timeout=240, **options
        )

    return run


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which("chromium")):
        pytest.skip("needs `chromium` on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture(scope="session")
def detector():
    from screen.detection.detector import Detector
    from screen.detection.spec import read_model

    return Detector.load(read_model(None), "cpu")


@pytest.fixture(scope="session")
def service():
    """Enters one of `benchmarks/services.py`'s services, or skips. CI has them all, so there it fails."""
    from services import Unavailable

    @contextmanager
    def enter(starting):
        with ExitStack() as stack:
            try:
                started = stack.enter_context(starting)
            except Unavailable as reason:
                (pytest.fail if os.environ.get("PLATESCREEN_REQUIRE_SERVICES") else pytest.skip)(str(reason))
            yield started

    return enter
