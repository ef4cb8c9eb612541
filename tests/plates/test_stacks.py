"""Files that hold many planes."""

import sys

import numpy as np
import pytest
import tifffile

import screen
from screen import InputError, UnreadableImages
from screen.plates.plate import Plate


def volume(*shape):
    return np.random.default_rng(sum(shape)).integers(0, 4000, shape, np.uint16)


@pytest.mark.parametrize("options", [{}, {"byteorder": ">"}, {"compression": "zlib"}, {"truncate": True}])
def test_an_imagej_hyperstack_keeps_its_axes_and_voxels(options, export, imported):
    pixels = volume(2, 3, 2, 9, 11)
    known = {"axes": "TZCYX", "unit": "um", "spacing": 2.5, "finterval": 30, "tunit": "min"}
    tifffile.imwrite(export / "s.tif", pixels, imagej=True, resolution=(4, 4), metadata=known, **options)
    plate = imported(export / "s.tif")
    assert plate.attrs == {"plate": "s", "pixel_size_um": 0.25, "z_step_um": 2.5}
    assert plate.time_h.values.tolist() == [0, 0.5]
    assert np.array_equal(plate[0, 0], pixels.swapaxes(1, 2))


def write_ome(path, stacks):
    with tifffile.TiffWriter(path, ome=True) as file:
        for name, pixels in stacks.items():
            known = {"axes": "CTYX", "Name": name, "Channel": {"Name": ["GFP", "DAPI"]}}
            known |= {"PhysicalSizeX": 650, "PhysicalSizeXUnit": "nm", "TimeIncrement": 7200}
            file.write(pixels, photometric="minisblack", metadata=known)


@pytest.mark.parametrize(
    ("names", "wells", "fields"),
    [(("C3-Site_0", "B2-Site_0"), ["C03", "B02"], [0, 0]), (("P7", "P9"), ["A01", "A02"], [0, 0])],
)
def test_positions_go_to_the_wells_that_they_name(names, wells, fields, export, imported):
    stacks = {name: volume(2, 3, 8, 9) + n for n, name in enumerate(names)}
    write_ome(export / "run.ome.tif", stacks)
    plate = imported()
    assert (plate.attrs["pixel_size_um"], plate.time_h.values.tolist()) == (0.65, [0, 2, 4])
    for pixels, well, field in zip(stacks.values(), wells, fields, strict=True):
        assert np.array_equal(plate.sel(well=well, field=field, channel="DAPI", z=0), pixels[1])


def test_a_manifest_places_stacks_and_a_damaged_one_fails_alone(export, tmp_path):
    stacks = {"one": volume(2, 3, 8, 9), "two": volume(2, 3, 8, 9) + 1}
    write_ome(export / "a.tif", stacks)
    (export / "b.tif").write_bytes(b"II*\0 and then nothing")
    (export / "manifest.csv").write_text("path,plate,well,time_h\na.tif,p,D4,24\nb.tif,p,D5,24\n")
    with pytest.raises(UnreadableImages, match=r"b\.tif"):
        screen.import_plates(export, tmp_path / "plates")
    root = tmp_path / "plates/p.ome.zarr"
    assert np.array_equal(
        screen.open_plate(root).sel(well="D04", field=1, time_h=28, z=0), stacks["two"][:, 2]
    )
    assert Plate(root).images("DAPI")["D05"][0].problem == "failed"


def test_a_file_of_many_wells_is_not_given_one(export):
    write_ome(export / "a.tif", {"B2": volume(2, 3, 8, 9), "B3": volume(2, 3, 8, 9)})
    (export / "manifest.csv").write_text("path,plate,well\na.tif,p,D4\n")
    with pytest.raises(InputError, match="holds both B02 and B03"):
        screen.import_plates(export, dry_run=True)


def test_each_file_of_an_ome_set_gives_only_its_own_position(export, imported):
    images = "".join(
        f'<Image ID="Image:{n}"><Pixels ID="Pixels:{n}" DimensionOrder="XYZCT" Type="uint16" '
        'SizeX="9" SizeY="8" '
        'SizeZ="2" SizeC="1" SizeT="1"><TiffData IFD="0" PlaneCount="2">'
        f'<UUID FileName="{name}.ome.tif">urn:{n}'
        "</UUID></TiffData></Pixels></Image>"
        for n, name in enumerate(("B2", "B3"))
    )
    for n, name in enumerate(("B2", "B3")):
        xml = f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:{n}">{images}</OME>'
        tifffile.imwrite(export / f"{name}.ome.tif", volume(2, 8, 9) + n, description=xml, metadata=None)
    plate = imported(pattern=r"(?P<well>B\d)")
    assert np.array_equal(plate.squeeze(), [volume(2, 8, 9), volume(2, 8, 9) + 1])


def test_pages_without_axes_are_z_and_say_so(export):
    tifffile.imwrite(export / "pages.tif", volume(5, 8, 9), metadata=None)
    text = screen.import_plates(export, dry_run=True)
    assert "z planes     5" in text
    assert "taken as z planes" in text


@pytest.mark.parametrize(("suffix", "library"), [("nd2", "nd2"), ("czi", "czifile"), ("lif", "liffile")])
def test_a_missing_extra_names_its_install_command(suffix, library, export, monkeypatch):
    (export / f"stack.{suffix}").write_bytes(b"not a stack")
    with pytest.raises(InputError, match=f"damaged, or is not .{suffix}"):
        screen.import_plates(export, dry_run=True)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(InputError, match=r"pip install 'platescreen\[confocal\]'"):
        screen.import_plates(export, dry_run=True)


def whole_file(path):
    """Read a real file in one piece, along well, t, c, z, y and x."""
    import czifile
    import liffile
    import nd2

    return {
        "xyz_8bit": lambda: tifffile.imread(path)[None, None, None],
        "xyzc_16b": lambda: tifffile.imread(path).swapaxes(0, 1)[None, None],
        "181003_m": lambda: tifffile.imread(path).swapaxes(0, 1)[:, :, None, None],
        "cluster.": lambda: nd2.imread(path).swapaxes(1, 2)[None],
        "xyz__mul": lambda: czifile.imread(str(path))[0, 0, ..., 0],
        "LeicaLAS": lambda: liffile.imread(path, image=2).swapaxes(0, 1)[None, None, None],
    }[path.name[:8]]()


@pytest.mark.parametrize(
    ("name", "voxel"),
    [
        ("xyz_8bit__nuclei_autothresh.tif", (4, 0.82864)),
        ("xyzc_16bit__dna_conf_wf.tif", (0.49941, 0.51188)),
        ("181003_multi_pos_time_course_1_MMStack.ome.tif", (0, 5.2304)),
        ("cluster.nd2", (0.5, 0.16781)),
        ("xyz__multiple_images.czi", (0.3, 0.19564)),
        ("LeicaLASX_xz-plane_example.lif", (0.27282, 0.27282)),
    ],
)
def test_real_files_keep_their_pixels_and_voxels(name, voxel, shared, imported):
    plate = imported(path := shared / "data/confocal-files" / name)
    assert (plate.attrs.get("z_step_um", 0), plate.attrs["pixel_size_um"]) == pytest.approx(voxel, abs=1e-5)
    assert np.array_equal(plate.isel(field=0), whole_file(path))
