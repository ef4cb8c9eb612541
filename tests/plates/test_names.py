"""Each vendor's names, and the user's own pattern."""

import pytest

import screen
from screen import InputError
from screen.plates.exports import read_exports
from screen.plates.wells import join_well, spell_well, well_position

GUID = "1E64F2F4-E1E8-410C-9891-A491D91FC73C"
NAMES = {
    "BR7__2021-03-29T16_51_44-Measurement 1/Images/r01c02f01p01-ch1.tif": ("BR7", "A02", 0, 1, "ch1", 1),
    "Images/r02c11f04p03-ch2sk1fk1fl1.tiff": ("export", "B11", 0, 4, "ch2", 3),
    "r27c48/r27c48f01p01-ch01t01.png": ("export", "AA48", 0, 1, "ch1", 1),
    f"P01-A549_B02_s12_w3{GUID}.tif": ("P01-A549", "B02", 0, 12, "w3", 0),
    f"x_C03_s1{GUID}.tif": ("x", "C03", 0, 1, "w1", 0),
    f"x_C03_s17{GUID}.tif": ("x", "C03", 0, 17, "w1", 0),
    "TimePoint_1/ZStep_20/A01_w2_D05_s3_w1.TIF": ("A01_w2", "D05", 0, 3, "w1", 20),
    "spheroid_A03_z013_w4.tif": ("spheroid", "A03", 0, 1, "w4", 13),
    "B12_run_D08_T0001F003L01A02Z04C02.tif": ("B12_run", "D08", 0, 3, "C02", 4),
    "AS_09125_050116030001_O24f12d2.jpg": ("AS_09125_050116030001", "O24", 0, 12, "d2", 0),
    "MFGTMP_1_i3t001B02f00d0.TIF": ("MFGTMP_1", "B02", 0, 0, "d0", 0),
    "A - 8(fld 2 wv DAPI - DAPI).tif": ("export", "A08", 0, 2, "DAPI - DAPI", 0),
    "D - 05(wv TL-Brightfield - Cy3).tif": ("export", "D05", 0, 0, "TL-Brightfield - Cy3", 0),
    "p1_B - 02(fld 1 wv 473 - Green1 z 03 time 02 - 1800000ms).tif": ("p1", "B02", 0, 1, "473 - Green1", 3),
    "B - 02(fld 01 wv Blue - FITC - time 01 - 0 ms).tif": ("export", "B02", 0, 1, "Blue - FITC", 0),
    "VID558_A1_2_01d04h30m.tif": ("VID558", "A01", 28.5, 2, "0", 0),
    "R2_MDF_green_B2_1_00d00h00m.png": ("R2_MDF", "B02", 0, 1, "green", 0),
    "A172_Phase_G7_1_00d04h00m_3.tif": ("A172", "G07", 4, 3, "Phase", 0),
    "H12_01_2_3_Texas Red_001.tif": ("export", "H12", 0, 3, "Texas Red", 0),
    "A1ROI2_03_1_4Z5_Bright Field_008.jpeg": ("export", "A01", 0, 1004, "Bright Field", 5),
    "B2_-2_1_1_Stitched[DAPI 377,447]_001.tif": ("export", "B02", 0, 1, "Stitched[DAPI 377,447]", 0),
    "B2_02_SP10Z7_C1_GFP_T001.tif": ("export", "B02", 0, 10, "GFP", 7),
    "data/B2--W00014--P00003--Z00002--T00000--405 nm #1.tif": ("export", "B02", 0, 3, "405 nm #1", 2),
    "110523SWLEC-11224C-098B_t24_Well_A12.tif": ("110523SWLEC-11224C-098B", "A12", 24, 0, "0", 0),
    "WellC04_PointC04_0002_ChannelDAPI_Seq0009.tif": ("export", "C04", 0, 2, "0", 0),
}


@pytest.mark.parametrize("name", NAMES)
def test_a_name_gives_its_place(name, write, places):
    write(name)
    assert places() == {name: NAMES[name]}


def test_every_real_name_is_parsed_or_ignored_for_a_reason(shared, write, export):
    for listing in sorted((shared / "data/exports/file-names").iterdir()):
        names = [f"{listing.stem}/{name}" for name in listing.read_text().splitlines()]
        for name in names:
            write(name)
        found = read_exports([export / listing.stem])
        parsed = {source.path for plate in found.plates for source in plate.present}
        for name in names:
            why = "thumbnail" if "_thumb" in name else "mask" if "_MASK_" in name else None
            assert why in found.ignored[str(export / name)] if why else str(export / name) in parsed


def test_wells_have_one_spelling_and_row_aa_follows_row_z():
    assert {spell_well(name) for name in ("A1", "a01", " A - 1", "A001", "r01c01")} == {"A01"}
    assert join_well("27", "3") == "AA03"
    assert sorted(["AA01", "B10", "B02", "Z01"], key=well_position) == ["B02", "B10", "Z01", "AA01"]
    for name in ("A0", "12", "A", "ABC1", "A1.5"):
        with pytest.raises(ValueError, match="is not a well"):
            spell_well(name)


def test_wells_and_times_are_in_order_whatever_their_names_sort_as(write, imported):
    wells = ("AA1", "B2", "B10")
    pixels = {(w, t): write(f"TimePoint_{t}/p_{w}_w1.TIF") for w in wells for t in (1, 2, 10)}
    plate = imported()
    assert plate.well.values.tolist() == ["B02", "B10", "AA01"]
    assert plate.time_h.values.tolist() == [0, 1, 9]
    assert (plate.sel(well="AA01", time_h=9).squeeze() == pixels["AA1", 10]).all()


def test_a_missing_file_shifts_no_other(write, export, imported):
    pixels = {(w, c): write(f"p_{w}f00{c}.tif") for w in ("A01", "A02", "A03") for c in ("d0", "d1")}
    (export / "p_A02f00d0.tif").unlink()
    plate = imported().squeeze()
    assert plate.present.values.tolist() == [[True, True], [False, True], [True, True]]
    for well, channel in pixels.keys() - {("A02", "d0")}:
        assert (plate.sel(well=well, channel=channel) == pixels[well, channel]).all()


def test_barcodes_and_folders_are_not_wells_or_channels(write, places):
    write(name := "C07_w2_ch3/BR00121482_A05_w3_B02_s1_w1.tif")
    assert places() == {name: ("BR00121482_A05_w3", "B02", 0, 1, "w1", 0)}


@pytest.mark.parametrize("names", [("B02_F01", "B02_F02"), ("cells_T01", "cells_T02"), ("x_C01", "x_C02")])
def test_a_field_time_or_channel_is_not_taken_for_a_well(names, write, places):
    for name in names:
        write(f"{name}.tif")
    with pytest.raises(InputError, match=r"none of the 2 images' names .*--pattern"):
        places()


@pytest.mark.parametrize("second", ["p_A1_s1_w1.tif", "p_A01_s1_w1.png", f"p_A01_s1_w1{GUID}.tif"])
def test_two_files_cannot_claim_one_place(second, write, places):
    write("p_A01_s1_w1.tif"), write(second)
    with pytest.raises(InputError, match="both claim plate p, well A01") as error:
        places()
    assert second in str(error.value)
    assert "p_A01_s1_w1.tif" in str(error.value)


def test_plates_share_a_folder_and_a_plate_spans_folders(write, places):
    names = ["day0/001_t0_Well_A01.tif", "day1/001_t24_Well_A01.tif", "day1/1_t24_Well_A01.tif"]
    for name in names:
        write(name)
    assert [places()[name][:3] for name in names] == [("001", "A01", 0), ("001", "A01", 24), ("1", "A01", 24)]


def test_namesakes_in_two_folders_stay_apart(write, places):
    write("a/p_A01_s1_w1.tif"), write("b/p_A02_s1_w1.tif")
    assert [place[:2] for place in places().values()] == [("p_a", "A01"), ("p_b", "A02")]


def test_incucyte_dates_become_hours_and_folders_channels(write, places):
    write(first := "phase/V_B2_1_2024y02m28d_23h00m.tif"), write(last := "red/V_B2_1_2024y03m01d_01h30m.tif")
    assert places() == {first: ("V", "B02", 0, 1, "phase", 0), last: ("V", "B02", 26.5, 1, "red", 0)}


def test_two_read_steps_of_one_channel_stay_apart(write, places):
    write("A1_02_1_1_DAPI_001.tif"), write("A1_05_1_1_DAPI_001.tif")
    assert [place[4] for place in places().values()] == ["DAPI (step 02)", "DAPI (step 05)"]


def test_the_dry_run_lists_what_is_ignored_and_writes_nothing(write, export, tmp_path, command):
    for name in ("p_B02_s1_w1.tif", "p_B02_s1_w2.tif", f"p_B02_s1_w1_thumb{GUID}.tif", "snapshot.png"):
        write(name)
    for name in ("._p_B03_s1_w1.tif", "Thumbs.db", "notes.txt"):
        (export / name).write_text("x")
    done = command("import", export, "--dry-run", "-o", tmp_path / "plates")
    assert done.returncode == 0
    for text in ("Plate p (ImageXpress)", "2: w1, w2", "B  .  #", "MB", "a thumbnail", "a system file"):
        assert text in done.stdout
    for name in ("_thumb", "snapshot.png", "._p_B03", "Thumbs.db", "notes.txt"):
        assert name in done.stdout.partition("Ignored")[2]
    assert not (tmp_path / "plates").exists()


@pytest.mark.parametrize(
    ("pattern", "name", "place"),
    [
        (r"(?P<well>[A-P]\d+)_t(?P<time_h>\d+)", "DMSO_B5_t24.JPG", ("export", "B05", 24, 0, "0", 0)),
        (r"(?P<Well>[A-Z]+\d\d)", "BR00121482_AA01.tif", ("export", "AA01", 0, 0, "0", 0)),
        (r"(?P<row>\d+)-(?P<col>\d+)@(?P<time>\w+)", "3-4@1d90min.tif", ("export", "C04", 25.5, 0, "0", 0)),
        (r"(?P<plate>\w+)/(?P<well>\w+)/(?P<channel>\w+)", "007/c3/dna.tif", ("007", "C03", 0, 0, "dna", 0)),
        (r"w(?P<well_of_96>\d+)", "first/w13.tif", ("first", "B01", 0, 0, "0", 0)),
        (r"(?P<time_h>\d+)", "10.jpeg", ("export", "A01", 10, 0, "0", 0)),
    ],
)
def test_a_pattern_gives_the_place(pattern, name, place, write, places):
    write(name)
    assert places(pattern) == {name: place}


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("(?P<well>", "not a regular expression"),
        (r"(?P<wel>\w+)", "has the groups wel"),
        (r"(?P<well>[A-P]\d\d)", "fits both 'P01' and 'B02'"),
        (r"(?P<well>scan)", "'scan' is not a well"),
        (r"(?P<well>Z\d)", "none of the 1 images' names fits --pattern"),
    ],
)
def test_a_bad_pattern_is_refused(pattern, cause, write, export):
    write("scan_P01_B02.tif")
    with pytest.raises(InputError, match=cause):
        screen.import_plates(export, dry_run=True, pattern=pattern)
