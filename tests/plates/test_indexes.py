"""What the vendors' index files and headers add to the names, on made-up exports and on real ones."""

import re

import numpy as np
import pytest
import tifffile

import screen
from screen import InputError
from screen.plates.exports import read_exports
from screen.plates.planes import StoredPlane
from screen.plates.plate import Plate


def harmony_index(export, images, day=1):
    records = "".join(
        f"<Image><URL>r{row:02}c01f{field:02}p{z:02}-ch1sk{t}fk1fl1.tiff</URL><Row>{row}</Row><Col>1</Col>"
        f"<FieldID>{field}</FieldID><PlaneID>{z}</PlaneID><TimepointID>{t - 1}</TimepointID>"
        f"<ChannelID>1</ChannelID><PositionX>{field}E-05</PositionX><PositionY>{field * 4}E-06</PositionY>"
        f"<PositionZ>{z * 2}E-06</PositionZ>"
        f"<MeasurementTimeOffset>{(t - 1) * 5400}</MeasurementTimeOffset></Image>"
        for row, field, z, t in images
    )
    (export / "Images").mkdir(exist_ok=True)
    (export / "Images/Index.xml").write_text(
        '<Data xmlns="x"><Plates><Plate><PlateID>BR01</PlateID><MeasurementStartTime>'
        f"2024-03-0{day}T10:00:00.1234567+01:00</MeasurementStartTime></Plate></Plates><Maps><Map>"
        '<Entry ChannelID="1">'
        "<ChannelName>HOECHST</ChannelName><ImageResolutionX>5E-07</ImageResolutionX></Entry></Map></Maps>"
        f"<Images>{records}</Images></Data>"
    )


def test_harmony_gives_scale_times_positions_and_missing_images(write, export, tmp_path):
    listed = [(row, field, z, t) for row in (1, 2, 3) for field in (1, 2) for z in (1, 2) for t in (1, 2)]
    harmony_index(export, listed)
    pixels = {
        (row, field, z, t): write(f"Images/r{row:02}c01f{field:02}p{z:02}-ch1sk{t}fk1fl1.png")
        for row, field, z, t in listed
        if row != 3 and (row, field, z, t) != (2, 2, 1, 2)
    }
    [root] = screen.import_plates(export, tmp_path / "plates")
    assert screen.open_plate(root).attrs == {"plate": "BR01", "pixel_size_um": 0.5, "z_step_um": 2}
    images = Plate(root).images("HOECHST")
    assert [(i.time_h, i.field, i.origin) for i in images["A01"]] == [
        (time, field, origin) for time in (0, 1.5) for field, origin in ((1, (8, 0)), (2, (0, 20)))
    ]
    assert (StoredPlane(images["A01"][3]).whole() == np.maximum(pixels[1, 2, 1, 2], pixels[1, 2, 2, 2])).all()
    assert [image.problem for image in images["B01"]] == [None, None, None, "missing"]
    assert [image.problem for image in images["C01"]] == ["missing"] * 4


@pytest.mark.parametrize(
    ("day", "found"), [(2, [("BR01", 24), ("BR01", 0)]), (1, [("BR01_a", 0), ("BR01_b", 0)])]
)
def test_a_barcode_that_is_measured_again_is_one_time_course(day, found, write, export, places):
    names = [f"{folder}/Images/r01c01f01p01-ch1sk1fk1fl1.tiff" for folder in "ab"]
    for name, its_day in zip(names, (day, 1), strict=True):
        write(name)
        harmony_index(export / name[0], [(1, 1, 1, 1)], its_day)
    assert [places()[name][0:3:2] for name in names] == found


def test_an_index_without_images_or_with_damage_is_refused(write, export, tmp_path):
    harmony_index(export, [(1, 1, 1, 1)])
    assert "0 present, 1 missing" in screen.import_plates(export, dry_run=True)
    with pytest.raises(InputError, match="1 of 1 images are missing"):
        screen.import_plates(export, tmp_path / "plates")
    (export / "Images/Index.xml").write_text("<Data><Images>")
    with pytest.raises(InputError, match=r"Index\.xml: the index cannot be read"):
        screen.import_plates(export, tmp_path / "plates")


def test_a_stack_that_lacks_a_plane_is_missing_without_an_index(write, export):
    for well, z in [("A01", 1), ("A01", 2), ("A02", 1), ("A02", 2), ("A03", 2)]:
        write(f"ZStep_{z}/p_{well}_w1.tif")
    [plate] = read_exports([export]).plates
    assert [source.place for source in plate.sources if source.missing] == [("A03", 0, 1, "w1", 1)]
    [plate] = read_exports([export], r"ZStep_(?P<z>\d)/p_(?P<well>A\d+)").plates
    assert plate.present == plate.sources


def test_scanr_numbers_need_the_size_of_the_plate(write, export, places):
    write(name := "data/--W00026--P00001--Z00000--T00000--dapi.tif")
    with pytest.raises(InputError, match="has only a number") as error:
        places()
    assert places(re.search("--pattern '(.*)'", str(error.value))[1])[name][1] == "B02"
    values = {"Columns": 12, "plate name": "siRNA", "conversion factor um/pixel": 0.645, "step [µm]": 1}
    entries = "".join(f"<I32><Name>{key}</Name><Val>{value}</Val></I32>" for key, value in values.items())
    (export / "experiment_descriptor.xml").write_text(f"<LVData>{entries}</LVData>", "latin-1")
    assert places()[name][:2] == ("siRNA", "C02")
    assert read_exports([export]).plates[0].pixel_size() == 0.645


def test_in_cell_gives_times_scale_and_missing_images(write, export):
    names = [
        f"B - 0{n}(fld 1 wv UV - DAPI time {t} - {(t - 1) * 1800000}ms).tif" for n in (2, 3) for t in (1, 2)
    ]
    for name in names[:3]:
        write(name)
    images = "".join(f'<Image filename="{name}"/>' for name in names)
    (export / "run.xdce").write_text(
        f'<ImageStack><ObjectiveCalibration pixel_width="0.65"/>{images}</ImageStack>'
    )
    [plate] = read_exports([export]).plates
    assert plate.pixel_size() == 0.65
    assert [(s.well, s.time_h, s.missing) for s in plate.sources][2:] == [
        ("B03", 0, False),
        ("B03", 0.5, True),
    ]


def test_cytation_headers_give_times_and_scale(write, imported):
    for tick, moment in ((1, "01/31/24</Date><Time>23:00:00"), (2, "02/01/24</Date><Time>01:15:00")):
        header = f"<BTIImageMetaData><Date>{moment}</Time><PixelWidth>16</PixelWidth>"
        header += "<ImageWidthMicrons>26</ImageWidthMicrons></BTIImageMetaData>"
        write(f"A1_01_1_1_DAPI_00{tick}.tif", description=header, metadata=None)
    plate = imported()
    assert (plate.time_h.values.tolist(), plate.attrs["pixel_size_um"]) == ([0, 2.25], 1.625)


def imagexpress_place(path, plate):
    well, site = re.search(r"_([A-P]\d\d)(?:_s(\d))?", path.name).groups()
    tick, z = (int((re.findall(rf"{name}_(\d+)", str(path)) or [0])[0]) for name in ("TimePoint", "ZStep"))
    with tifffile.TiffFile(path) as file:
        channel = file.metaseries_metadata["PlaneInfo"]["_IllumSetting_"]
    channel += " (projection)" if plate.sizes["z"] > 1 and not z else ""
    return well, int(site or 1), max(tick - 1, 0), channel, z


def harmony_place(path, plate):
    row, column, field, channel = map(int, re.match(r"r(..)c(..)f(..)p01-ch(.)", path.name).groups())
    return f"{chr(64 + row)}{column:02}", field, 0, plate.channel.values[channel - 1], 0


def cellvoyager_place(path, _):
    well, field, z, channel = re.search(r"_(...)_T0001F(...)L01A..Z(..)C(..)", path.name).groups()
    return well, int(field), 0, {"01": "405", "02": "488"}[channel], int(z) - 1


def cytation_place(path, _):
    well, _, _, field, channel, _ = path.name.split("_")
    return f"{well[0]}{int(well[1:]):02}", int(field), 0, channel, 0


@pytest.mark.parametrize(
    ("folder", "place", "present", "missing", "pixel_size"),
    [
        ("harmony/operetta-compose", harmony_place, 2, 0, 1.196),
        ("harmony/pe2loaddata/Version5", harmony_place, 2, 4, 0.598),
        ("imagexpress/ImageXpress/1well-3C-2S-Zmix-T", imagexpress_place, 12, 0, 13.55),
        ("imagexpress/ImageXpress/SingleChannel", imagexpress_place, 12, 0, 1.367),
        ("imagexpress/ImageXpress_exported/9987_Plate_3420", imagexpress_place, 1, 0, 1.367),
        ("imagexpress/ImageXpress_exported/9987_Plate_3434", imagexpress_place, 36, 12, 1.367),
        ("imagexpress/ImageXpress_exported/9987_Plate_3435", imagexpress_place, 16, 80, 1.367),
        ("cellvoyager", cellvoyager_place, 96, 0, 0.325),
        ("cytation", cytation_place, 9, 0, 0),
        ("cellomics", lambda path, _: ("D03", 0, 0, path.stem[-2:], 0), 3, 0, 0),
    ],
)
def test_every_image_of_a_real_export_is_intact_in_its_place(
    folder, place, present, missing, pixel_size, shared, imported
):
    source = shared / "data/exports" / folder
    assert f"{present} present, {missing} missing" in screen.import_plates(source, dry_run=True)
    plate = imported(source)
    assert plate.attrs.get("pixel_size_um", 0) == pytest.approx(pixel_size, abs=1e-3)
    files = [p for p in source.rglob("*.[tT][iI][fF]*") if not re.search("_thumb|^DC_|^SC_", p.name)]
    assert len(files) == present
    for path in files:
        well, field, t, channel, z = place(path, plate)
        image = plate.sel(well=well, field=field, channel=channel).isel(time_h=t, z=z)
        assert image.present
        assert np.array_equal(image.data.compute(scheduler="sync"), tifffile.imread(path)), path


def test_real_sites_overlap_where_their_positions_say(shared, tmp_path):
    source = shared / "data/exports/imagexpress/ImageXpress_exported/9987_Plate_3434"
    left, right = Plate(*screen.import_plates(source, tmp_path)).images("FITC")["B03"]
    first, second = StoredPlane(left).whole(), StoredPlane(right).whole()
    best = max(range(128, 250), key=lambda n: np.corrcoef(first[:, n:].ravel(), second[:, :-n].ravel())[0, 1])
    assert np.subtract(right.origin, left.origin) == pytest.approx((0, best), abs=4)
