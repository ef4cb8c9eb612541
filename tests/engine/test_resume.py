"""A rerun does only what has changed, and ends with the tables of a clean run."""

import shutil
from pathlib import Path

import pytest
import tifffile
from distributed import get_task_stream
from plates import assert_same_tables, field, read_tables, write_screen

import screen
from screen.detection.networks import load_network
from screen.detection.spec import read_model
from screen.detection.validation import with_threshold
from screen.engine import graph, parts
from screen.engine.lock import locked
from screen.learning.weights import save_model
from screen.storage import list_stamps


class Screen:
    """Two plates of four wells, in parts of two, run once."""

    def __init__(self, folder, client, monkeypatch):
        self.folder, self.out, self.client, self.detected = folder, folder / "out", client, []
        self.manifest = write_screen(folder / "files", plates=2, wells=4)
        detect = graph.Graphs.detect
        monkeypatch.setattr(parts, "PART_WELLS", 2)
        monkeypatch.setattr(
            graph.Graphs, "detect", lambda g, images: self.detected.extend(images) or detect(g, images)
        )
        self.diameter = screen.run(self.manifest, self.out, client=client).diameter

    def rerun(self, inputs=None, **options):
        """Return the images detected, and the parts written."""
        before, inputs = list_stamps(self.out / "cells"), inputs or self.manifest
        self.detected.clear()
        self.result = screen.run(inputs, self.out, client=self.client, **options)
        detected = sorted(image.place[:2] for image in self.detected)
        written = sorted(
            name[:2] + name[13:17] for name, _ in list_stamps(self.out / "cells").items() - before.items()
        )
        shutil.rmtree(clean := self.folder / "clean", ignore_errors=True)
        screen.run(inputs, clean, client=self.client, **({"diameter": self.result.diameter} | options))
        assert_same_tables(self.out, read_tables(clean))
        assert list_stamps(self.out / "points").keys() == list_stamps(clean / "points").keys()
        return detected, written


@pytest.fixture
def done(tmp_path, client, monkeypatch):
    return Screen(tmp_path, client, monkeypatch)


EVERY_PART = ["p0-A01", "p0-A03", "p1-A01", "p1-A03"]


def test_nothing_is_redone_even_with_other_tiles_or_after_a_move(done):
    done.out = done.out.rename(done.folder / "moved")
    with get_task_stream(done.client) as stream:
        screen.run(done.manifest, done.out, client=done.client)
    assert not [
        task for task in stream.data if task["key"].startswith(("estimate", "detect", "measure", "write"))
    ]
    assert screen.run(done.manifest, done.out, client=done.client, tile=99).kept == 8
    assert done.rerun() == ([], [])


def test_a_replaced_image(done):
    tifffile.imwrite(done.manifest.parent / "p1_A03_1.tif", field((160, 320), 99, gap=0.3)[0])
    assert done.rerun() == ([("A03", 24)], ["p1-A03"])


def test_a_new_plate_of_larger_cells_does_not_shift_the_diameter(done):
    tifffile.imwrite(done.folder / "new.tif", field((160, 320), 0, diameter=11)[0])
    (new := done.folder / "new.csv").write_text(
        "path,plate,well\n" + "".join(f"new.tif,a0,B{n}\n" for n in (1, 2))
    )
    assert done.rerun([done.manifest, new]) == ([("B01", 0), ("B02", 0)], ["a0-B01"])
    assert done.result.diameter == done.diameter


@pytest.mark.parametrize("options", [{"monolayer": {"wound": "fixed"}}, {"pixel_size": 1.6}])
def test_another_measure_setting_needs_no_detection(done, options):
    assert done.rerun(**options) == ([], EVERY_PART)


def test_another_model_redoes_all(done):
    shipped = read_model(None)
    save_model(
        load_network(shipped), with_threshold(shipped.spec, 0.8), model := done.folder / "strict.safetensors"
    )
    detected, written = done.rerun(model=model)
    assert (len(detected), written) == (16, EVERY_PART)


def test_a_removed_well_leaves_no_row_twice_and_its_neighbours_points_are_reused(done):
    done.manifest.write_text("".join(line for line in done.manifest.open() if "p0_A01" not in line))
    assert done.rerun() == ([], ["p0-A02", "p0-A04"])


def test_a_deleted_table_file_and_damaged_points_are_made_again(done):
    sorted((done.out / "wells").iterdir())[0].unlink()
    sorted((done.out / "points").iterdir())[0].write_bytes(b"damaged")
    assert screen.status(done.out).pending == [("p0", "A01"), ("p0", "A02")]
    detected, written = done.rerun()
    assert (len(detected), written) == (4, ["p0-A01"])


def test_a_corrupt_chunk_fails_its_well_alone_and_only_it_is_retried(done):
    plates = done.out / "images"
    array = plates / "p0.ome.zarr/A/2/0/0"
    chunk = sorted(path for path in array.rglob("*") if path.is_file() and path.name != "zarr.json")[0]
    content = chunk.read_bytes()
    chunk.write_bytes(content[:50])
    assert done.rerun(plates) == ([("A02", 0)], ["p0-A01"])
    assert list(done.result.failures) == [("p0", "A02")]
    assert done.rerun(plates) == ([("A02", 0)], ["p0-A01"])
    chunk.write_bytes(content)
    assert done.rerun(plates) == ([("A02", 0)], ["p0-A01"])
    assert not done.result.failures


def test_two_runs_cannot_write_one_folder(done):
    with locked(Path(done.out)), pytest.raises(screen.InputError, match="another run is writing here"):
        screen.run(done.manifest, done.out, client=done.client)
