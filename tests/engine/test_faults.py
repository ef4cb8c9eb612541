"""One of each of benchmarks/faults.py's trials, and runs on S3."""

import json
import time
from contextlib import ExitStack

import pytest
import services
from distributed import Client
from faults import STOPPED, Trials
from plates import assert_same_tables

import screen
from screen.engine import lock
from screen.engine.local import local_cluster
from screen.storage import list_stamps, locate


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """S3 starts first where it can, so that the workers inherit its address."""
    with ExitStack() as stack:
        try:
            s3 = stack.enter_context(services.s3_server(tmp_path_factory.mktemp("s3")))
        except services.Unavailable as reason:
            s3 = reason
        client = stack.enter_context(Client(stack.enter_context(local_cluster([], 2)), set_as_default=False))
        yield Trials(tmp_path_factory.mktemp("trials"), client, s3)


@pytest.fixture
def on_s3(world, service):
    if isinstance(world.s3, services.Unavailable):
        with service(services.s3_server(None)):
            pass
    return world


@pytest.mark.parametrize(("fault", "seed"), [("worker", 0), ("client", 1), ("client", 3), ("scheduler", 2)])
def test_a_killed_run_resumes_to_the_clean_tables(world, fault, seed):
    assert world.trial(fault, seed)[0] in {"worker": [0], "client": [-9, 0], "scheduler": [STOPPED, 0]}[fault]


def test_a_run_that_fills_the_disk_resumes(world, service, tmp_path):
    with service(services.small_disk(tmp_path)) as world.disk:
        assert world.trial("disk", 3)[0] == STOPPED


def test_a_run_that_loses_s3_resumes(on_s3):
    assert on_s3.trial("s3", 2)[0] in (0, STOPPED, 3)


def test_plates_and_results_on_s3_hold_no_credentials(on_s3, caplog):
    caplog.set_level("INFO")
    screen.import_plates(on_s3.manifest, "s3://screens/plates")
    out = "s3://screens/from s3"
    screen.run("s3://screens/plates", out, client=on_s3.client)
    assert_same_tables(out, on_s3.clean)
    assert screen.query(out, "select count(*) n from cells").n[0] == len(on_s3.clean["cells"])
    assert (
        screen.run("s3://screens/plates", out, client=on_s3.client).kept == len(screen.status(out).done) == 30
    )
    assert services.S3_SECRET not in caplog.text
    for name in list_stamps(locate(out)):
        assert services.S3_SECRET.encode() not in (locate(out) / name).read_bytes()


def test_the_markers_of_folders_are_not_files(on_s3):
    folder = locate("s3://screens/marked")
    for key in ("marked/", "marked/inner/"):
        folder.fs.call_s3("put_object", Bucket="screens", Key=key, Body=b"")
    assert not list_stamps(folder)
    (folder / "file").write_bytes(b"1")
    assert list(list_stamps(folder)) == ["file"]


def test_a_live_lease_blocks_and_a_dead_one_from_another_host_does_not(on_s3, monkeypatch):
    monkeypatch.setattr(lock, "RENEW_SECONDS", 0.1)
    monkeypatch.setattr(lock, "EXPIRY_SECONDS", 2)
    folder = locate("s3://screens/leased")
    stranger = json.dumps({"id": "other", "host": "elsewhere", "pid": 1}).encode()
    (folder / lock.LOCK).write_bytes(b"")
    with lock.locked(folder):
        pass
    (folder / lock.LOCK).write_bytes(stranger)
    with lock.locked(folder) as still_held:
        with pytest.raises(screen.InputError, match="another run is writing"), lock.locked(folder):
            pass
        still_held()

        def usurp():
            for _ in range(100):
                (folder / lock.LOCK).write_bytes(stranger)
                time.sleep(0.15)
                still_held()

        with pytest.raises(screen.RunError, match="took the folder over"):
            usurp()
    assert (folder / lock.LOCK).read_bytes() == stranger
