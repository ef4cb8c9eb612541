"""Import is lossless and resumable, and fails in the right places."""

import errno
import itertools
import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile

import screen
from screen import InputError, RunError, UnreadableImages
from screen.plates.importing import writer
from screen.plates.planes import StoredPlane
from screen.plates.plate import Plate
from screen.plates.stacks import PlaneReader
from screen.storage import list_stamps, locate


@pytest.fixture
def pixels(write):
    return {(w, t): write(f"p_t{t}_Well_{w}.tif", (40, 50)) for w in ("A01", "B02") for t in (0, 24)}


@pytest.fixture
def root(tmp_path):
    return tmp_path / "plates/p.ome.zarr"


def images(root):
    return {(i.well, i.time_h): i for each in Plate(root).images("0").values() for i in each}


def contents(folder):
    return {name: (folder / name).read_bytes() for name in list_stamps(folder)}


def test_an_unchanged_import_reads_and_writes_nothing(pixels, export, root, monkeypatch):
    source = list_stamps(export)
    screen.import_plates(export, root.parent)
    before = list_stamps(root)
    monkeypatch.setattr(PlaneReader, "read", lambda *_: pytest.fail("an image was read"))
    screen.import_plates(export, root.parent)
    assert (list_stamps(root), list_stamps(export)) == (before, source)


def test_a_stamp_changes_only_with_its_pixels(pixels, write, export, root):
    screen.import_plates(export, root.parent)
    before = images(root)
    tifffile.imwrite(export / "p_t24_Well_A01.tif", pixels["A01", 24][::-1])
    os.utime(export / "p_t0_Well_B02.tif", (1, 1))
    write("p_t48_Well_B02.tif", (40, 50)), write("p_t0_Well_C03.tif", (40, 50))
    screen.import_plates(export, root.parent, pixel_size=0.5)
    after = images(root)
    assert [place for place in before if before[place].stamp != after[place].stamp] == [("A01", 24)]
    assert np.array_equal(StoredPlane(after["A01", 24]).whole(), pixels["A01", 24][::-1])
    assert Plate(root).first_field().pixel_size == 0.5


def test_an_image_whose_file_is_gone_is_dropped_only_by_hand(pixels, write, export, root, tmp_path):
    screen.import_plates(export, root.parent)
    (export / "p_t0_Well_A01.tif").unlink()
    write("p_t12_Well_B02.tif", (40, 50))
    before = contents(root)
    with pytest.raises(InputError, match=r"lacks 1 of the stored images, such as p_t0_Well_A01.*A/1/0;"):
        screen.import_plates(export, root.parent)
    assert contents(root) == before
    shutil.rmtree(root / "A/1/0")
    screen.import_plates(export, root.parent)
    assert contents(root) == contents(*screen.import_plates(export, tmp_path / "clean"))
    assert images(root)["A01", 0].problem == "missing"


def test_files_may_be_converted_and_moved_to_other_wells_and_times(write, export, root, tmp_path):
    def listing(*rows):
        (export / "manifest.csv").write_text("path,plate,well,time_h\n" + "\n".join(rows))
        return export

    write("a.tif"), write("b.tif"), write("c.tif")
    screen.import_plates(listing("a.tif,p,A1,0", "b.tif,p,A1,24", "c.tif,p,A2,0"), root.parent)
    write("a.png")
    screen.import_plates(listing("a.png,p,A1,24", "b.tif,p,A2,24", "c.tif,p,A2,0"), root.parent)
    assert contents(root) == contents(*screen.import_plates(export, tmp_path / "clean"))


def test_a_plate_of_a_newer_format_is_refused_by_name(pixels, export, root):
    screen.import_plates(export, root.parent)
    metadata = root / "zarr.json"
    metadata.write_text(metadata.read_text().replace('"format_version": 1', '"format_version": 7'))
    before, message = contents(root), r"p\.ome\.zarr: the plate has format 7, .* reads up to 1\. Upgrade"
    with pytest.raises(InputError, match=message):
        screen.open_plate(root)
    with pytest.raises(InputError, match=message):
        screen.import_plates(export, root.parent)
    assert contents(root) == before


class Killed(BaseException):
    pass


@pytest.mark.parametrize("update", [False, True])
def test_an_import_killed_at_any_write_is_refused_and_then_repaired(
    update, pixels, export, tmp_path, monkeypatch
):
    screen.import_plates(export, tmp_path / "old")
    tifffile.imwrite(export / "p_t24_Well_A01.tif", pixels["A01", 24].astype(np.uint16) * 200)
    clean, real = contents(*screen.import_plates(export, tmp_path / "clean")), writer.write_atomically
    for last in itertools.count():
        folder, count = tmp_path / str(last), itertools.count()

        def dying(path, content, count=count, last=last):
            if next(count) < last:
                return real(path, content)
            path.parent.mkdir(parents=True, exist_ok=True)
            (path.parent / f".{'0' * 32}.tmp").write_bytes(content[:9])
            raise Killed

        if update:
            shutil.copytree(tmp_path / "old", folder)
        with monkeypatch.context() as patch:
            patch.setattr(writer, "write_atomically", dying)
            try:
                screen.import_plates(export, folder)
                break
            except Killed:
                pass
        if last or not update:
            with pytest.raises(InputError, match=r"interrupted|not an OME-Zarr plate"):
                Plate(folder / "p.ome.zarr")
        assert contents(*screen.import_plates(export, folder)) == clean
    assert last > 8


def test_a_corrupt_image_fails_alone_until_it_is_replaced(pixels, export, root):
    (export / "p_t0_Well_A01.tif").write_bytes(b"II*\0")
    stamps = []
    for _ in range(2):
        with pytest.raises(UnreadableImages, match=r"p_t0_Well_A01\.tif: the file is damaged"):
            screen.import_plates(export, root.parent)
        stamps.append(list_stamps(root))
    assert stamps[0] == stamps[1]
    before = images(root)
    assert [image.problem for image in before.values()] == ["failed", None, None, None]
    tifffile.imwrite(export / "p_t0_Well_A01.tif", pixels["A01", 0])
    screen.import_plates(export, root.parent)
    assert np.array_equal(StoredPlane(images(root)["A01", 0]).whole(), pixels["A01", 0])
    assert images(root)["A01", 24] == before["A01", 24]


def test_an_unreadable_plate_is_bad_input_only_if_it_is_all_there_is(write, export, root):
    (export / "p_t0_Well_A01.tif").write_bytes(b"II*\0")
    with pytest.raises(InputError, match="damaged"):
        screen.import_plates(export, root.parent)
    write("other_t0_Well_A01.tif")
    with pytest.raises(UnreadableImages):
        screen.import_plates(export, root.parent)
    assert images(root)["A01", 0].problem == "failed"


def test_a_full_disk_stops_the_import_and_blames_no_image(pixels, export, root, monkeypatch):
    real = writer.write_atomically

    def full(path, content):
        if path.name.startswith("c.1"):
            raise OSError(errno.ENOSPC, "No space left on device")
        real(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(writer, "write_atomically", full)
        patch.setattr("screen.storage.RETRY_PAUSES", ())
        with pytest.raises(RunError, match="No space left"):
            screen.import_plates(export, root.parent)
    screen.import_plates(export, root.parent)
    assert not any(image.problem for image in images(root).values())


def test_a_lost_or_cut_chunk_is_noticed_and_repaired(pixels, export, root):
    screen.import_plates(export, root.parent)
    clean, before = contents(root), images(root)
    (root / "A/1/0/0/c.0.0.0.0.0").unlink()
    os.truncate(root / "B/2/0/0/c.1.0.0.0.0", 100)
    assert images(root)["A01", 0].problem == "missing"
    with pytest.raises(FileNotFoundError):
        StoredPlane(before["A01", 0]).whole()
    with pytest.raises(ValueError, match="damaged"):
        StoredPlane(before["B02", 24]).whole()
    screen.import_plates(export, root.parent)
    assert contents(root) == clean


def test_black_images_mixed_types_and_sizes_are_kept_as_they_are(write, export, root):
    written = {"d0": np.zeros((40, 50), np.uint8), "d2": write("p_A01f00d2.tif", (90, 45), np.float32)}
    tifffile.imwrite(export / "p_A01f00d0.tif", written["d0"])
    written["d1"] = write("p_A01f00d1.tif", (40, 50), np.uint16)
    screen.import_plates(export, root.parent)
    for channel, image in written.items():
        assert np.array_equal(StoredPlane(Plate(root).images(channel)["A01"][0]).whole(), image)


def test_any_part_of_a_mosaic_reads_right(write, export, root):
    mosaic = write("p_t0_Well_A01.tif", (70, 2601))
    screen.import_plates(export, root.parent)
    plane = StoredPlane(images(root)["A01", 0])
    assert plane.image.chunking.chunk == (70, 867)
    for region in (np.s_[:, :], np.s_[5:9, 860:1800], np.s_[3::7, 2::1000], np.s_[60:99, 2500:3000]):
        assert np.array_equal(plane[region], mosaic[region])


def test_other_things_are_never_overwritten_and_room_is_checked(pixels, export, root, monkeypatch):
    with pytest.raises(InputError, match="never written to"):
        screen.import_plates(export, export)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
        with pytest.raises(InputError, match="Make room"):
            screen.import_plates(export, root.parent)
    root.mkdir(parents=True)
    (root / "thesis.txt").write_text("mine")
    with pytest.raises(InputError, match="something else is stored here"):
        screen.import_plates(export, root.parent)
    assert contents(root) == {"thesis.txt": b"mine"}


def test_a_plate_goes_to_a_url_and_back(pixels, export, tmp_path):
    [root] = screen.import_plates(export, url := f"memory://{tmp_path.name}/plates")
    assert np.array_equal(
        screen.open_plate(str(root)).sel(well="B02", time_h=24).squeeze(), pixels["B02", 24]
    )
    assert "B02" in screen.platemap(url).well.tolist()
    locate(url).fs.rm(locate(url).path, recursive=True)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a.tif,p,A1\nb.tif,p,A2", "line 3: there is no file .*b.tif"),
        ("a.tif,p,A1\na.tif,p,a01", "line 3: a duplicate of line 2"),
        ("a.tif,p,Q", "line 2, cell C2: 'Q' is not a well"),
        ("a.tif,,A1", "cell B2: `plate` is empty"),
        ("a.tif,p,A1\na.tif,P,A1", "differ only in case"),
        ("", "lists no images"),
    ],
)
def test_a_bad_manifest_is_refused_before_anything_is_written(rows, cause, write, export, root):
    write("a.tif")
    (export / "m.csv").write_text(f"path,plate,well\n{rows}\n")
    with pytest.raises(InputError, match=cause):
        screen.import_plates(export / "m.csv", root.parent)
    assert not root.parent.exists()


def test_plate_names_stay_text_and_inside_the_folder(write, export, root):
    write("in/a.tif")
    names = ["../up", "001", "1", "NA", "TGF-β 5%", "a/b", "a=2Fb"]
    (export / "m.csv").write_text(
        "Path;Plate;Row;Col\n" + "".join(f"in\\a.tif;{name};2;3\n" for name in names)
    )
    roots = screen.import_plates(export / "m.csv", root.parent)
    assert {each.parent for each in roots} == {root.parent}
    assert [(Plate(each).name, *Plate(each).wells) for each in roots] == [(name, "B03") for name in names]
