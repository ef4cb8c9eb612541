"""Break a run at a random moment, resume it, and compare its tables with a clean run's.

    python benchmarks/faults.py [--trials 100]

The faults take turns: a worker, the client or the scheduler is killed, the disk fills, or S3 stops.
Filling a disk needs root, and S3 needs SeaweedFS's `weed` on PATH.
"""

import argparse
import importlib
import io
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import services
from distributed import Client
from plates import assert_same_tables, read_tables, write_screen

import screen
from screen.engine.folder import RunFolder
from screen.engine.local import local_cluster
from screen.storage import list_stamps, locate, remove_tree

FAULTS = ("worker", "client", "scheduler", "disk", "s3")
STOPPED, PLATES = 10, 6
TABLES = ("cells", "wells", "profiles")


def _victim(manifest, out, address):
    """Run. An exception that is not a message for the user exits with status 1, and fails the trial."""
    try:
        sys.exit(3 if screen.run(manifest, out, scheduler=address).failures else 0)
    except (screen.RunError, screen.InputError):
        sys.exit(STOPPED)


@contextmanager
def reading(out):
    """Keep reading every file that the tables show. One that is not whole is an error."""
    stopped, errors = threading.Event(), []

    def read():
        seen = set()
        while not stopped.wait(0.02):
            for table in TABLES:
                with suppress(Exception):  # A file may be withdrawn, and the store may be down.
                    for name, stamp in list_stamps(out / table).items():
                        if not name.startswith(".") and (table, name, stamp) not in seen:
                            seen.add((table, name, stamp))
                            content = (out / table / name).read_bytes()
                            try:
                                pq.read_table(io.BytesIO(content))
                            except Exception as error:
                                errors.append(f"{table}/{name}: {error}")

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    try:
        yield
    finally:
        stopped.set()
        reader.join()
    assert not errors, f"a reader saw a partial file: {errors}"


def _wait_for_a_part(out, number=1):
    def written():
        with suppress(FileNotFoundError):  # A draft has just been renamed.
            return len(list_stamps(out / "receipts")) >= number

    services.wait_until(written, "a part", pause=0.02)
    return time.monotonic()


class Trials:
    """A small screen, its clean tables, and a cluster to break runs of it on."""

    def __init__(self, folder, client, s3=None, disk=None):
        self.folder, self.client, self.s3, self.disk = folder, client, s3, disk
        self.manifest = write_screen(folder / "files", plates=PLATES, wells=5)
        self.processes = multiprocessing.get_context("forkserver")
        self.processes.set_forkserver_preload(["screen.verbs.run"])
        screen.run(self.manifest, folder / "clean", client=client)
        self.clean, self._seconds = read_tables(folder / "clean"), {}

    def trial(self, fault, seed):
        """Return how the broken run ended, and how many parts it had finished."""
        rng = np.random.default_rng(seed)
        home = locate({"s3": "s3://screens", "disk": self.disk}.get(fault, self.folder))
        out = home / f"{fault}-{seed}"
        with reading(out), ExitStack() as stack:
            scheduler, address = None, self.client.scheduler.address
            if fault == "scheduler":
                scheduler, address = stack.enter_context(services.dask_scheduler())
            victim = self._start_and_wait(out, address, rng)
            self._strike(fault, victim, scheduler, rng)
            victim.join(240)
            assert victim.exitcode in (0, STOPPED, 3, -signal.SIGKILL), (
                f"the broken run ended with {victim.exitcode}"
            )
            assert fault != "worker" or victim.exitcode == 0, "a run must survive the loss of a worker"
            stack.close()
            if fault == "disk":
                (self.disk / "ballast").unlink()
            finished = self._finished(out)
            assert not screen.run(self.manifest, out, client=self.client).failures
        assert finished.items() <= self._finished(out).items(), "a finished part was written again"
        assert_same_tables(out, self.clean)
        remove_tree(out)
        return victim.exitcode, len(finished) // len(TABLES)

    def _start(self, out, address):
        """Start a run in a process of its own, and return once it has begun to write."""
        victim = self.processes.Process(target=_victim, args=(self.manifest, str(out), address))
        victim.start()
        services.wait_until(lambda: (out / "run.json").exists() or victim.exitcode is not None, "the run")
        return victim

    def _start_and_wait(self, out, address, rng):
        """Start a run, and return at a random moment: as often after its first part as before."""
        early, late = self._durations(out.parent)
        victim = self._start(out, address)
        if after := rng.random() < 0.5:
            _wait_for_a_part(out)
        time.sleep(rng.uniform(0, late if after else early))
        return victim

    def _durations(self, home):
        """Time an unbroken run: from its start to its first part, and from then to its last."""
        if home not in self._seconds:
            victim, began = self._start(home / "timed", self.client.scheduler.address), time.monotonic()
            first = _wait_for_a_part(home / "timed")
            self._seconds[home] = first - began, _wait_for_a_part(home / "timed", PLATES) - first
            victim.join()
            remove_tree(home / "timed")
        return self._seconds[home]

    def _strike(self, fault, victim, scheduler, rng):
        if fault == "client":
            victim.kill()
        elif fault == "scheduler":
            scheduler.kill()
        elif fault == "worker":
            self.client.wait_for_workers(2)
            os.kill(int(rng.choice(list(self.client.run(os.getpid).values()))), signal.SIGKILL)
        elif fault == "disk":
            with suppress(OSError), (self.disk / "ballast").open("wb", buffering=0) as ballast:
                while True:
                    ballast.write(bytes(2**20))
        else:
            self.s3.stop()
            time.sleep(rng.uniform(0, 3))
            self.s3.start()

    def _finished(self, out):
        """Return the stamp of each table file of each part that is done."""
        done = [name for name, receipt in RunFolder(out).receipts().items() if not receipt.failures]
        stamps = {table: list_stamps(out / table) for table in TABLES}
        return {(table, name): stamps[table][f"{name}.parquet"] for table in TABLES for name in done}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--faults", nargs="+", choices=FAULTS, default=FAULTS)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder, bucket, mount = (Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in range(3))
        s3 = stack.enter_context(services.s3_server(bucket)) if "s3" in options.faults else None
        disk = stack.enter_context(services.small_disk(mount)) if "disk" in options.faults else None
        client = stack.enter_context(Client(stack.enter_context(local_cluster([], 2))))
        trials, endings = Trials(folder, client, s3, disk), Counter()
        for seed in range(options.trials):
            fault = options.faults[seed % len(options.faults)]
            status, parts = trials.trial(fault, seed)
            endings[fault, "finished" if status == 0 else "was cut short"] += 1
            print(
                f"trial {seed}: {fault}; exit status {status} with {parts} of {PLATES} parts; resumed alike",
                flush=True,
            )
    for (fault, ending), count in sorted(endings.items()):
        print(f"{fault}: the broken run {ending} in {count}")
    print(f"All {options.trials} resumed runs equal the clean one.")


if __name__ == "__main__":
    # By its module's name, so that the victims' processes can find their function.
    importlib.import_module("faults").main()
