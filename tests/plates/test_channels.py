import logging
import shutil

import numpy as np
import pytest
import tifffile
from scipy import ndimage

import screen
from screen import InputError
from screen.plates.channels import Clues, choose_channel
from screen.settings import Settings
from screen.simulation.render import render
from screen.verbs.importing import read_inputs
from screen.verbs.traits import plate_traits


def chosen(source, **settings):
    stored, sources = read_inputs(source, Settings(**settings))
    return plate_traits([*stored, *sources][0], Settings(**settings)).channel


@pytest.mark.parametrize(
    ("channels", "emission", "nuclear"),
    [
        (["Alexa 488", "HOECHST 33342", "405ex, 570-630-em"], {}, "HOECHST 33342"),
        (["TL-Brightfield - DAPI", "UV - DAPI"], {}, "UV - DAPI"),
        (["nucleolin", "mtDNA", "DNA"], {}, "DNA"),
        (["DAPI", "DAPI (projection)", "FITC"], {}, "DAPI"),
        (["488 nm #1", "405 nm #1"], {}, "405 nm #1"),
        (["405 long", "dye"], {"405 long": 600, "dye": 456}, "dye"),
    ],
)
def test_a_name_or_a_wavelength_decides_and_is_logged(channels, emission, nuclear, caplog):
    with caplog.at_level(logging.INFO, "screen"):
        assert choose_channel("p", channels, None, Clues(emission)) == nuclear
    assert f"the channel {nuclear}, by its" in caplog.text


@pytest.mark.parametrize(
    ("channels", "asked"), [(["GFP", "RFP"], None), (["DRAQ5", "H2B-GFP"], None), (["DAPI", "GFP"], "Cy5")]
)
def test_an_unclear_or_unknown_channel_lists_them_all(channels, asked):
    with pytest.raises(InputError, match=f"--channel one of: {', '.join(channels)}"):
        choose_channel("p", channels, asked)


@pytest.mark.parametrize(
    ("names", "looks", "nuclear"),
    [
        (("f00d0", "f00d1"), ("nuclei", "nuclei"), "d0"),
        (("f00d0", "f00d1"), ("web", "nuclei"), None),
        (("_w1", "_w2"), ("web", "nuclei"), "w2"),
        (("_w1", "_w2"), ("nuclei", "nuclei"), None),
    ],
)
def test_habit_and_the_images_decide_the_rest(names, looks, nuclear, export, tmp_path):
    rng = np.random.default_rng(0)
    web = np.exp(-((ndimage.gaussian_filter(rng.normal(size=(200, 200)), 5) / 0.02) ** 2))
    images = {"nuclei": render(rng.random((60, 2)) * 199, (200, 200), "nuclei", 10.0, rng), "web": web}
    for name, look in zip(names, looks, strict=True):
        tifffile.imwrite(export / f"p_A01{name}.tif", images[look])
    for source in (export, screen.import_plates(export, tmp_path / "plates")):
        if nuclear:
            assert chosen(source) == nuclear
        else:
            with pytest.raises(InputError, match="unclear which channel"):
                chosen(source)


def test_real_exports(shared, export):
    exports = shared / "data/exports"
    assert chosen(exports / "cellomics") == "d0"
    assert chosen(exports / "cytation") == "DAPI"
    assert chosen(exports / "cellvoyager", assay="scratch") == "405"
    with pytest.raises(InputError, match="4 z planes"):
        chosen(exports / "cellvoyager")
    for stain, name in (("c3", "w1"), ("c1", "w2")):
        shutil.copy(
            shared / f"data/migration/mda231/MDA231_IgG-150_1_{stain}.tif", export / f"p_A01_{name}.tif"
        )
    assert chosen(export) == "w2"
