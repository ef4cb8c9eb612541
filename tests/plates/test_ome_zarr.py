"""Our plates in other tools, and other tools' plates in ours."""

import json
import subprocess
import sys
from hashlib import md5

import numpy as np
import pytest
import zarr

import screen
from screen import InputError
from screen.plates import contents
from screen.plates.planes import StoredPlane
from screen.plates.plate import Plate
from screen.settings import Settings
from screen.storage import locate
from screen.verbs.traits import plate_traits

CHECKS = {
    "ome_zarr_models": """
        import zarr; from ome_zarr_models.v05.hcs import HCS
        plate = HCS.from_zarr(zarr.open_group(root, mode="r"))
        assert [len(well.members) for well in plate.well_groups] == [2, 1]""",
    "yaozarrs": """
        import yaozarrs; yaozarrs.validate_zarr_store(root)""",
    "ome_zarr": """
        from ome_zarr.io import parse_url; from ome_zarr.reader import Reader
        image = next(Reader(parse_url(root + "/B/2/1"))())
        assert [level.shape for level in image.data] == [(1, 2, 1, 300, 80), (1, 2, 1, 150, 40)]
        assert image.metadata["channel_names"] == ["d0", "d1"]
        assert image.metadata["coordinateTransformations"][1][0]["scale"][3:] == [1.3, 1.3]
        full, half = (level[0, 1, 0].compute() for level in image.data)
        assert full.sum() == int(total)
        assert abs(full.reshape(150, 2, 40, 2).mean(axis=(1, 3)) - half).max() <= 0.5
        assert next(Reader(parse_url(root))()).data[0].any().compute()""",
}


@pytest.mark.parametrize("tool", CHECKS)
def test_other_tools_accept_our_plate(tool, write, export, tmp_path):
    for name in ("C03f01d0", "C03f01d1", "B02f00d0", "B02f00d1", "B02f01d0", "B02f01d1"):
        last = write(f"p_{name}.tif", (300, 80), np.uint16)
    [root] = screen.import_plates(export, tmp_path / "plates", pixel_size=0.65)
    # Each has a process to itself, since they interfere with one another.
    script = f"import sys\nroot, total = sys.argv[1:]\nif True:{CHECKS[tool]}"
    done = subprocess.run(
        [sys.executable, "-c", script, root, str(last.sum())], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def foreign(root, version, axes, pixels, rows=("B",), **options):
    """Write a plate with zarr alone. Well B03 holds `pixels`, and B04 an array that was never filled."""

    def group(path, ome):
        attributes = {"ome": {"version": "0.5", **ome}} if version == 3 else ome
        return zarr.create_group(root / path, zarr_format=version, attributes=attributes)

    wells = [{"path": f"{rows[0]}/0{n}", "rowIndex": 0, "columnIndex": n - 3} for n in (3, 4)]
    group(
        "",
        {"plate": {"rows": [{"name": rows[0]}], "columns": [{"name": "03"}, {"name": "04"}], "wells": wells}},
    )
    units = {"t": "minute", "x": "nanometer", "y": "nanometer"}
    scale = [{"type": "scale", "scale": [{"t": 30, "x": 500, "y": 500}.get(axis, 1) for axis in axes]}]
    multiscale = {
        "axes": [{"name": axis, "unit": units.get(axis)} for axis in axes],
        "datasets": [{"path": "full", "coordinateTransformations": scale}],
    }
    arrays = []
    for well in wells:
        group(well["path"], {"well": {"images": [{"path": "fov"}]}})
        image = group(f"{well['path']}/fov", {"multiscales": [multiscale]})
        arrays.append(image.create_array("full", shape=pixels.shape, dtype=pixels.dtype, **options))
    arrays[0][...] = pixels
    return root


PIXELS = np.random.default_rng(0).integers(1, 999, (2, 3, 8, 12), np.uint16)


@pytest.mark.parametrize(
    ("version", "options"),
    [
        (2, {"chunks": (1, 2, 4, 6)}),
        (2, {"chunks": (2, 1, 8, 12), "chunk_key_encoding": {"name": "v2", "separator": "/"}}),
        (3, {"chunks": (1, 1, 4, 6)}),
        (3, {"chunks": (1, 1, 4, 6), "shards": (1, 3, 8, 12)}),
    ],
)
def test_a_foreign_plate_is_read_in_place_and_unwritten_chunks_are_missing(version, options, tmp_path):
    root = foreign(tmp_path / "theirs.zarr", version, "tzyx", PIXELS, **options)
    images = Plate(root).images("0")
    assert [(i.time_h, i.problem) for i in images["B04"]] == [(0, "missing"), (0.5, "missing")]
    assert np.array_equal(StoredPlane(images["B03"][1])[2:7, 3:], PIXELS[1].max(axis=0)[2:7, 3:])
    plate = screen.open_plate(root)
    assert plate.attrs == {"plate": "theirs", "pixel_size_um": 0.5}
    assert np.array_equal(plate.sel(well="B03").squeeze(), PIXELS)
    assert not plate.present.sel(well="B04").any()


@pytest.mark.parametrize("index", ["start", "end"])
def test_a_time_that_was_never_written_into_its_shard_is_missing(index, tmp_path):
    shards = {"shape": (2, 3, 8, 12), "index_location": index}
    pixels = PIXELS * np.uint16([0, 1]).reshape(2, 1, 1, 1)
    root = foreign(tmp_path / "theirs.zarr", 3, "tzyx", pixels, chunks=(1, 1, 4, 6), shards=shards)
    remote = locate(f"memory://{tmp_path.name}/theirs.zarr")
    remote.fs.put(str(root), remote.path, recursive=True)
    for place in (remote, root):
        images = Plate(place).images("0")["B03"]
        assert [image.problem for image in images] == ["missing", None]
    assert np.array_equal(StoredPlane(images[1]).whole(), PIXELS[1].max(axis=0))


@pytest.mark.parametrize("shards", [None, (8, 12)])
@pytest.mark.parametrize(("background", "problem"), [(100, "failed"), (0, None)])
def test_a_hole_fails_the_image_unless_its_background_is_black(background, problem, shards, tmp_path):
    pixels = np.full((8, 12), background, np.uint16)
    pixels[2, 2], pixels[:, 6:] = 900, 0
    root = foreign(tmp_path / "theirs.zarr", 3, "yx", pixels, chunks=(8, 6), shards=shards)
    assert Plate(root).images("0")["B03"][0].problem == problem


@pytest.mark.parametrize(
    ("path", "change", "cause"),
    [
        ("", lambda ome: ome.update(version="0.6"), r"is OME-Zarr 0\.6, and this platescreen reads"),
        ("", lambda ome: ome.pop("plate"), "a single image, a well or some other group"),
        ("", lambda ome: ome["plate"]["wells"].append({"path": "B/3"}), "both well B03"),
        ("B/03", lambda ome: ome["well"]["images"].append({"path": "x", "acquisition": 2}), "acquisitions"),
        ("B/03/fov", lambda ome: ome["multiscales"][0].pop("axes"), "not a valid OME-Zarr plate"),
    ],
)
def test_a_plate_that_cannot_be_understood_is_refused(path, change, cause, tmp_path):
    root = foreign(tmp_path / "theirs.zarr", 3, "tzyx", PIXELS)
    document = json.loads((root / path / "zarr.json").read_text())
    change(document["attributes"]["ome"])
    (root / path / "zarr.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=cause):
        screen.open_plate(root)


def test_a_stored_plate_says_when_its_hours_are_unknown(write, export, tmp_path, caplog):
    write("p_A01_s1_w1_t1.tif"), write("p_A01_s1_w1_t2.tif")
    [ours] = screen.import_plates(export, tmp_path / "plates")
    timed, bare = (foreign(tmp_path / f"{name}.zarr", 3, "tyx", PIXELS[0]) for name in ("timed", "bare"))
    for path in bare.glob("*/*/fov/zarr.json"):
        path.write_text(path.read_text().replace('"minute"', "null"))
    for root, warned in ((ours, True), (bare, True), (timed, False)):
        caplog.clear()
        plate_traits(Plate(root), Settings())
        assert ("their hours are unknown" in caplog.text) == warned


def test_real_foreign_plates(shared):
    empty = Plate(shared / "data/ome-zarr/ome-zarr-examples/plate-01.zarr").images("0")
    assert {well: [i.problem for i in each] for well, each in empty.items()} == {
        well: ["missing"] for well in ("A01", "A02", "B01", "B02")
    }
    ones = screen.open_plate(shared / "data/ome-zarr/fractal-tasks-core/plate_ones.zarr")
    assert ones.attrs == {"plate": "plate_ones", "pixel_size_um": 0.1625, "z_step_um": 1}
    assert ones.sel(well="B03", channel="some-label-1")[0, 0, 1, 2150:2170, :9].min() == 1


def test_an_object_store_is_asked_once_for_files_that_are_alike(write, export, tmp_path, monkeypatch):
    for column in range(1, 13):
        write(f"p_t0_Well_A{column:02}.tif")
    [root] = screen.import_plates(export, f"memory://{tmp_path.name}")
    asked, listing, reading = [], contents.list_stamps, contents.read_many
    tagged = {name: f'1 "{md5((root / name).read_bytes()).hexdigest()}"' for name in listing(root)}
    monkeypatch.setattr(contents, "list_stamps", lambda _: tagged)
    monkeypatch.setattr(
        contents, "read_many", lambda root, names: asked.append(names) or reading(root, names)
    )
    images = Plate(locate(str(root))).images("0")
    assert len({each[0].stamp for each in images.values()}) == 12
    assert list(map(len, asked)) == [1, 1, 1]
