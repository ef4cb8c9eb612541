"""A real Slurm, with two pretend GPUs."""

import os
import re
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import services
import yaml
from distributed import Client
from plates import assert_same_tables, read_tables, write_screen

import screen
from screen.engine import dispatch, slurm
from screen.engine.cluster import connect
from screen.settings import load_settings


@pytest.fixture(scope="module")
def cluster(service, tmp_path_factory):
    with service(services.slurm(tmp_path_factory.mktemp("slurm"))):
        yield {"interface": "lo", "folder": str(tmp_path_factory.mktemp("it's $HOME; a folder"))}


def jobs():
    return services.ask("squeue", "--noheader", "--states=PENDING,RUNNING", "--format=%A").split()


def test_a_run_on_two_gpus_survives_scancel_of_one(cluster, client, tmp_path, monkeypatch):
    manifest, seen = write_screen(tmp_path / "files", plates=4, wells=12), {}
    screen.run(manifest, tmp_path / "plain", client=client)
    launch = dispatch.Dispatcher._launch

    def launch_then_cancel(dispatcher, part):
        own = dispatcher.pools.client
        if part.plate == "p0":
            own.wait_for_workers(3, timeout=120)
            seen["devices"] = sorted(own.run(os.getenv, "CUDA_VISIBLE_DEVICES").values())
            seen["addresses"] = [own.scheduler.address, *own.run(os.getpid)]
            processes = [psutil.Process(pid) for pid in own.run(os.getpid).values()]
            family = [psutil.Process(), *processes, *(process.parent() for process in processes)]
            seen["listeners"] = {
                c.laddr.ip for p in family for c in p.net_connections() if c.status == "LISTEN"
            }
            seen["modes"] = {
                stat.S_IMODE(key.stat().st_mode) for key in Path(cluster["folder"]).glob("*/*.pem")
            }
            with pytest.raises(OSError, match=r"reset by peer|closed|Timed out"):
                Client(own.scheduler.address.replace("tls", "tcp"), timeout=1, set_as_default=False)
        launch(dispatcher, part)
        if part.plate == "p1":
            subprocess.run(["scancel", min(jobs(), key=int)], check=True)

    monkeypatch.setattr(dispatch.Dispatcher, "_launch", launch_then_cancel)
    pools = {"gpu": {"jobs": 2, "cores": 1}, "cpu": {"jobs": 1}}
    result = screen.run(manifest, tmp_path / "out", cluster={"slurm": cluster | pools}, device="cpu")
    assert seen["devices"] == ["", "0", "1"]
    assert all(address.startswith("tls://127.0.0.1:") for address in seen["addresses"])
    assert (seen["listeners"], seen["modes"]) == ({"127.0.0.1"}, {0o600})
    assert {name[:3] for name in result.workers["detect"]} == {"gpu"}
    assert {name[:3] for name in result.workers["measure"]} == {"cpu"}
    assert_same_tables(tmp_path / "out", read_tables(tmp_path / "plain"))
    assert not jobs()
    assert not list(Path(cluster["folder"]).glob("*/*.pem"))


def test_a_job_that_ends_is_replaced(cluster, monkeypatch):
    monkeypatch.setattr(slurm, "ASK_SLURM_EVERY_SECONDS", 0)
    with connect(load_settings(None, {"cluster": {"slurm": cluster | {"cpu": {"jobs": 1}}}}), None) as pools:
        [first] = jobs()
        subprocess.run(["scancel", first], check=True)
        services.wait_until(
            lambda: first not in services.ask("squeue", "--noheader", "--format=%A").split(), "the job to end"
        )
        assert pools.result(pools.client.submit(os.getenv, "SLURM_JOB_ID")) != first


def test_jobs_that_never_join_and_jobs_that_slurm_refuses_are_reported(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(slurm, "ASK_SLURM_EVERY_SECONDS", 0)
    manifest = write_screen(tmp_path / "files", wells=1)
    broken = cluster | {"cpu": {"jobs": 3}, "prologue": ["echo no such module; exit 1"]}
    with pytest.raises(screen.RunError, match="end before their workers join") as stopped:
        screen.run(manifest, tmp_path / "out", cluster={"slurm": broken})
    assert "no such module" in Path(re.search(r"See (.*\.log)", str(stopped.value))[1]).read_text()
    with pytest.raises(screen.InputError, match=r"(?s)Slurm refused the CPU job: .*invalid partition"):
        screen.run(
            manifest, tmp_path / "out", cluster={"slurm": cluster | {"cpu": {"jobs": 1, "partition": "none"}}}
        )


def test_ctrl_c_cancels_the_jobs_even_while_sbatch_runs(cluster, tmp_path, monkeypatch):
    (slow := tmp_path / "sbatch").write_text(f'#!/bin/sh\n{shutil.which("sbatch")} "$@"\nsleep 1.5\n')
    slow.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    held = cluster | {"cpu": {"jobs": 2, "directives": ["--hold"]}}
    (config := tmp_path / "slurm.yaml").write_text(yaml.safe_dump({"cluster": {"slurm": held}}))
    line = (
        sys.executable,
        "-m",
        "screen",
        "run",
        write_screen(tmp_path / "files", wells=1),
        "-o",
        tmp_path / "out",
    )
    with services.running(*line, "--config", config) as run:
        services.wait_until(lambda: len(jobs()) == 2, "the jobs")
        run.send_signal(signal.SIGINT)
        assert run.wait(60) == 130
    assert not jobs()
