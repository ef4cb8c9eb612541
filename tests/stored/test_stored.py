"""What each release stored still opens, and what a later one stores is refused by name."""

import json
import runpy
import shutil
from pathlib import Path

import pytest
import safetensors.numpy

import screen

HERE = Path(__file__).parent
observe = runpy.run_path(HERE / "write.py")["observe"]


@pytest.fixture(params=sorted(HERE.glob("*.zip")), ids=lambda path: path.stem)
def kept(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path / "kept")
    return tmp_path / "kept"


def test_each_sample_gives_what_it_gave(kept, tmp_path):
    expected = json.loads((kept / "expected.json").read_text())
    assert observe(kept, tmp_path) == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("run", ["scratch", "scaffold"])
def test_a_moved_run_gives_its_report(kept, run):
    assert "data:image" in screen.report(kept / run).read_text()


def test_a_stored_run_goes_on_from_its_own_plate(kept, client):
    before = screen.query(kept / "scratch", "select closure from profiles order by well").closure
    result = screen.run(kept / "scratch/images", kept / "scratch", client=client)
    assert (result.wells, result.failures) == (4, {})
    after = screen.query(kept / "scratch", "select closure from profiles order by well").closure
    assert after.tolist() == pytest.approx(before.tolist(), abs=0.03)


def test_a_newer_format_is_refused_by_name(kept):
    def newer(text):
        return text.replace('"format_version":', '"format_version":9').replace(":9 ", ":9")

    plate, model = kept / "scratch/images/P1.ome.zarr", kept / "segmenter.safetensors"
    for path in (plate / "zarr.json", kept / "scratch/run.json"):
        path.write_text(newer(path.read_text()))
    with safetensors.safe_open(model, "numpy") as file:
        metadata = {name: newer(text) for name, text in file.metadata().items()}
    safetensors.numpy.save_file(safetensors.numpy.load(model.read_bytes()), model, metadata)
    for opening in (
        lambda: screen.open_plate(plate),
        lambda: screen.status(kept / "scratch"),
        lambda: screen.segment(kept / "stack.tif", kept / "new", model=model),
    ):
        with pytest.raises(screen.InputError, match=r"format (version )?91.*Upgrade"):
            opening()
