"""Where tasks run, and what happens when workers die."""

import logging
import os
import signal
import subprocess
import sys
from contextlib import suppress
from unittest.mock import patch

import psutil
import pytest
import services
import torch
from distributed import Client, Scheduler, SpecCluster, Worker, WorkerPlugin, get_task_stream
from plates import assert_same_tables, read_tables, write_screen

import screen
from screen import storage
from screen.detection.scoring import match
from screen.engine import detect_tasks, sample_tasks
from screen.engine.dispatch import Dispatcher
from screen.engine.folder import RunFolder
from screen.engine.local import local_cluster, name_gpus, scheduler_options
from screen.plates.chunks import Chunking
from screen.plates.planes import ImageRef

no_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")


@pytest.fixture(scope="module")
def plain(tmp_path_factory, client):
    folder = tmp_path_factory.mktemp("plain")
    manifest = write_screen(folder / "files", wells=24)
    screen.run(manifest, folder / "out", client=client)
    return manifest, read_tables(folder / "out")


@pytest.mark.parametrize(
    ("inherited", "count", "names"),
    [
        (None, 2, ["0", "1"]),
        ("", 0, []),
        ("3, 5", 2, ["3", "5"]),
        ("GPU-a1,MIG-b2", 2, ["GPU-a1", "MIG-b2"]),
        ("1,-1,0", 1, ["1"]),
    ],
)
def test_gpus_are_named_as_they_were_given(inherited, count, names):
    assert name_gpus(inherited, count) == names


def test_pinned_workers_do_all_the_detecting_and_a_third_the_measuring(plain, tmp_path):
    with local_cluster(["GPU-a", "GPU-b"], 1) as cluster, Client(cluster, set_as_default=False) as client:
        devices = client.run(os.getenv, "CUDA_VISIBLE_DEVICES")
        # So that neither GPU worker is still importing torch while the other takes every task.
        client.run(exec, "import screen.detection.detector")
        with get_task_stream(client) as stream:
            screen.run(plain[0], tmp_path, client=client, device="cpu")

    def ran(prefix):
        return {devices[task["worker"]] for task in stream.data if task["key"].startswith(prefix)}

    assert ran("detect") == {"GPU-a", "GPU-b"}
    assert ran("measure") == ran("write") == {""}
    assert_same_tables(tmp_path, plain[1])


class Poison(WorkerPlugin):
    """Makes reading one image end the process, as a fault in a codec would."""

    def setup(self, worker):
        import os

        from screen.plates.planes import StoredPlane

        whole = StoredPlane.whole
        StoredPlane.whole = lambda plane: os._exit(1) if plane.image.place == ("A05", 24, 0) else whole(plane)


def test_an_image_that_crashes_its_worker_fails_its_own_well_alone(plain, client, tmp_path):
    import cloudpickle

    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    with local_cluster([], 1) as cluster, Client(cluster, set_as_default=False) as poisoned:
        poisoned.register_plugin(Poison())
        result = screen.run(plain[0], tmp_path, client=poisoned)
    assert list(result.failures) == [("p0", "A05")]
    assert "crashed its worker" in result.failures["p0", "A05"]
    assert read_tables(tmp_path)["wells"].status.value_counts().to_dict() == {"ok": 47, "failed": 1}
    screen.run(plain[0], tmp_path, client=client, diameter=8)
    assert read_tables(tmp_path)["wells"].n_cells.equals(plain[1]["wells"].n_cells)


@pytest.mark.parametrize("broken", [[], ["A07"]])
def test_a_measuring_worker_is_replaced_and_a_network_error_fails_one_well(
    plain, tmp_path, monkeypatch, broken
):
    launch, original, launched = Dispatcher._launch, detect_tasks.with_cells, []

    def with_cells(found, *arguments):
        if found.image.well in broken:
            raise RuntimeError("CUDNN_STATUS_INTERNAL_ERROR")
        return original(found, *arguments)

    def launch_then_replace(dispatcher, part):
        launch(dispatcher, part)
        launched.append(part.name)
        if len(launched) == 1:
            cluster.worker_spec["second"] = cluster.worker_spec.pop("first")
            cluster.sync(cluster._correct_state)

    def worker(**resources):
        private = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
        return {"cls": Worker, "options": {"nthreads": 1, "resources": resources, **private}}

    monkeypatch.setattr(Dispatcher, "_launch", launch_then_replace)
    monkeypatch.setattr(detect_tasks, "with_cells", with_cells)
    scheduler = {"cls": Scheduler, "options": scheduler_options("127.0.0.1")}
    with (
        SpecCluster(
            {"gpu": worker(GPU=1), "first": worker()}, scheduler, silence_logs=logging.CRITICAL
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        result = screen.run(plain[0], tmp_path, client=client, device="cpu")
    assert "second" in result.workers["measure"]
    assert [well for (_, well), why in result.failures.items() if "CUDNN_STATUS" in why] == broken
    assert len(screen.status(tmp_path).done) == 24 - len(broken)


def test_a_scheduler_with_no_workers_is_not_waited_for_for_ever(plain, tmp_path):
    scheduler = {"cls": Scheduler, "options": scheduler_options("127.0.0.1")}
    with (
        SpecCluster({}, scheduler, silence_logs=logging.ERROR) as cluster,
        pytest.raises(screen.RunError, match="no Dask worker"),
    ):
        screen.run(
            plain[0], tmp_path, scheduler=cluster.scheduler_address, cluster={"patience_minutes": 0.01}
        )


@no_gpu
@pytest.mark.parametrize("own_cluster", [True, False])
def test_cuda_without_a_gpu_is_refused_before_any_work(plain, client, tmp_path, own_cluster):
    with pytest.raises(screen.InputError, match="--device cuda was asked for"):
        screen.run(plain[0], tmp_path / "out", client=None if own_cluster else client, device="cuda")
    assert not (tmp_path / "out").exists()


def test_a_default_run_listens_on_loopback_alone_and_ctrl_c_stops_its_workers(plain, tmp_path):
    with services.running(sys.executable, "-m", "screen", "run", plain[0], "-o", tmp_path) as run:
        # The record names its method once the workers are there.
        record = tmp_path / "run.json"
        services.wait_until(
            lambda: record.exists() and RunFolder(tmp_path).record().method, "the run", pause=0.02
        )
        family = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
        listeners = [
            c.laddr.ip for p in family for c in p.net_connections() if c.status == psutil.CONN_LISTEN
        ]
        os.killpg(run.pid, signal.SIGINT)
        assert run.wait(60) == 130
        services.wait_until(lambda: not any(map(alive, family)), "the workers to stop", 20)
    assert len(listeners) >= 3
    assert set(listeners) == {"127.0.0.1"}


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_script_needs_no_main_guard_and_keeps_its_environment(plain, tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import os, sys, screen\n"
        "import screen.verbs.run\n"
        "before = dict(os.environ)\n"
        "print(screen.run(sys.argv[1], sys.argv[2], workers=1, device='cpu').wells, "
        "dict(os.environ) == before)\n"
    )
    done = subprocess.run(
        [sys.executable, script, plain[0], tmp_path / "out"], capture_output=True, text=True, timeout=200
    )
    assert (done.stdout, done.stderr) == ("24 True\n", "")
    assert_same_tables(tmp_path / "out", plain[1])


@pytest.mark.gpu
def test_a_run_on_the_gpu_finds_the_cells_of_a_run_on_the_cpu(plain, tmp_path):
    result = screen.run(plain[0], tmp_path, device="cuda")
    assert all(name.startswith("gpu") for name in result.workers["detect"])
    for key, cells in read_tables(tmp_path)["cells"].groupby(["well", "time_h"]):
        expected = plain[1]["cells"].groupby(["well", "time_h"]).get_group(key)
        assert match(cells[["y", "x"]].to_numpy(), expected[["y", "x"]].to_numpy(), 0.25).tally.f1 > 0.98


def test_an_outage_while_sampling_reaches_the_client_as_one(client, tmp_path):
    (tmp_path / "c.0.0.0.0.0").mkdir()
    image = ImageRef("A01", 0, 0, (8, 8), url=str(tmp_path), chunking=Chunking("uint8", (8, 8)))

    job = detect_tasks.DetectJob(None, None, 64, "cpu", False)

    def poll():
        with patch.object(storage, "RETRY_PAUSES", ()):
            sample_tasks.poll(sample_tasks.size_of, next, job, [image])

    with pytest.raises(OSError, match="IsADirectoryError"):
        client.submit(poll).result()
