import os
import subprocess
import sys
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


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
        return subprocess.run(line, capture_output=True, text=True, env=os.environ | (env or {}), timeout=240, **options)

    return run
