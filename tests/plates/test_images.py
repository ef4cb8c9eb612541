import numpy as np
import pytest
import tifffile
from imagecodecs import png_encode
from PIL import Image

from screen import InputError
from screen.plates.images import read_image, read_labels
from screen.simulation.render import render

GREY = np.random.default_rng(0).integers(0, 256, (20, 30), np.uint8)
RAMP = np.tile(np.arange(256, dtype=np.uint16) * 257, (3, 1))
ORDER = np.random.default_rng(1).permutation(256)
BLUE = np.array([0, 0, 1], np.uint8)
TIFFS = {
    "palette": lambda image: (image, {"colormap": RAMP}),
    "blue palette": lambda image: (image, {"colormap": RAMP * BLUE[:, None]}),
    "shuffled palette": lambda image: (
        np.argsort(ORDER).astype(np.uint8)[image],
        {"colormap": RAMP[:, ORDER]},
    ),
    "RGB": lambda image: (np.dstack([image] * 3), {}),
    "blue RGB": lambda image: (image[..., None] * BLUE, {}),
    "planar RGB": lambda image: (np.stack([image] * 3), {"photometric": "rgb", "planarconfig": "separate"}),
    "big-endian": lambda image: (image.astype(np.uint16), {"byteorder": ">"}),
    "LZW": lambda image: (image, {"compression": "lzw", "predictor": True}),
    "tiled Deflate": lambda image: (image, {"compression": "zlib", "tile": (16, 16)}),
    "float": lambda image: (image / np.float32(255), {}),
}


@pytest.mark.parametrize("kind", TIFFS)
def test_each_kind_of_tiff_gives_the_same_cells(kind, export, imported, detector):
    rng = np.random.default_rng(0)
    image = render(np.mgrid[10:90:16, 10:120:16].reshape(2, -1).T + 0.3, (96, 128), "nuclei", 8.0, rng)
    image = (image / image.max() * 255).astype(np.uint8)
    pixels, options = TIFFS[kind](image)
    tifffile.imwrite(export / "p_A01_w1.tif", pixels, **options)
    cells, same = (
        detector.find(list(detector.pieces(each, 8.0, 2560)))[0][0]
        for each in (image, imported().squeeze().values)
    )
    assert len(cells) == 35
    np.testing.assert_allclose(same, cells, atol=0.01)


def test_pngs_keep_their_values(tmp_path):
    Image.fromarray(GREY).convert("P").save(tmp_path / "palette.png")
    deep = GREY.astype(np.uint16) * 200
    (tmp_path / "deep.png").write_bytes(png_encode(np.dstack([deep] * 3)))
    assert np.array_equal(read_image(tmp_path / "palette.png"), GREY)
    assert np.array_equal(read_image(tmp_path / "deep.png"), deep)


def test_a_false_colour_palette_only_decorates(tmp_path):
    tifffile.imwrite(
        path := tmp_path / "fire.tif", GREY, colormap=np.stack([RAMP[0], RAMP[0][::-1], RAMP[0]])
    )
    assert np.array_equal(read_image(path), GREY)
    assert np.array_equal(read_labels(path), GREY)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:500]), "damaged"),
        (lambda path: tifffile.imwrite(path, np.full((4, 4), np.nan)), "NaN"),
        (lambda path: tifffile.imwrite(path, np.zeros((5, 8, 8), np.uint8)), "holds 5 planes"),
        (lambda path: tifffile.imwrite(path, shape=(50_000, 50_000), dtype="uint8"), "over the limit"),
    ],
)
def test_a_bad_image_is_refused_with_its_cause(make, cause, tmp_path):
    tifffile.imwrite(path := tmp_path / "bad.tif", GREY)
    make(path)
    with pytest.raises(InputError, match=f"bad.tif: .*{cause}"):
        read_image(path)
