"""The shipped detector, on simulated images."""

import imagecodecs
import numpy as np
import pytest
import torch
from plates import field, monolayer
from scipy import ndimage

from screen import RunError
from screen.detection.detector import Detector
from screen.detection.int8 import has_int8
from screen.detection.networks import build_network
from screen.detection.scoring import match
from screen.detection.sizing import estimate_diameter
from screen.detection.spec import SHIPPED, ModelSpec, NetworkSpec, PeakSpec, read_model
from screen.simulation.render import render

SHAPE = (301, 417)


def assert_same_cells(these, those, within=0.01):
    assert match(these.points, those.points, within).tally == (len(those.points), 0, 0)


def test_the_shipped_model_is_small_and_credits_its_data():
    assert SHIPPED.stat().st_size < 5e6
    assert "Caicedo" in read_model(None).spec.credit


@pytest.mark.parametrize(
    ("stain", "diameter", "spacing"),
    [("nuclei", 8, 14), ("outlines", 16, 14), ("cells", 14, 22), ("mixed", 8, 14)],
)
def test_each_stain_is_found_with_no_diameter_given(detector, stain, diameter, spacing):
    rng = np.random.default_rng(0)
    points = monolayer(SHAPE, rng, spacing, gap=0)
    image = render(points, SHAPE, stain, diameter, rng)
    found = detector.detect(image, estimate_diameter(detector, [image]).diameter).points
    assert match(found, points, diameter / 2).inside(SHAPE, diameter).tally.f1 > 0.95


def test_centres_are_unbiased_and_finer_than_a_pixel(detector):
    image, points = field(SHAPE, 1)
    found = detector.detect(image, 8).points
    offsets = found[:, None] - points
    nearest = offsets[np.arange(len(found)), np.linalg.norm(offsets, axis=2).argmin(axis=1)]
    assert np.abs(np.median(nearest, axis=0)).max() < 0.1
    assert np.median(np.linalg.norm(nearest, axis=1)) < 0.35


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("diameter", [8, 5.3, 12.7])
def test_tiles_change_nothing(exact, diameter):
    detector, (image, _) = Detector.load(read_model(None), "cpu", exact), field(SHAPE, 2, diameter=diameter)
    whole = detector.detect(image, diameter)
    assert len(whole.points) > 150
    for tile in (61, 173, 400):
        assert_same_cells(detector.detect(image, diameter, tile), whole)


@pytest.mark.parametrize("ground", [0, 1])
def test_int8_finds_the_cells_that_float32_does(detector, ground):
    if not has_int8():
        pytest.skip("this CPU has no AVX2")
    image = field(SHAPE, 7)[0]
    image = image + ground * np.linspace(0, image.max(), SHAPE[1])
    coarse, exact = detector.detect(image, 8), Detector.load(read_model(None), "cpu", True).detect(image, 8)
    assert detector.describe().endswith("int8")
    assert match(coarse.points, exact.points, 0.25).tally.f1 > 0.99
    assert not np.array_equal(coarse.scores, exact.scores)


def test_tiles_change_nothing_under_the_published_relative_threshold():
    torch.manual_seed(0)
    network = NetworkSpec(architecture="unet", maps=4, scaling="12-bit")
    spec = ModelSpec(network=network, peaks=PeakSpec(threshold=0.9, relative=True, window=3, refine=False))
    weights = build_network(network)
    for parameter in weights.parameters():
        torch.nn.init.uniform_(parameter, 0, 0.05)
    detector, (image, _) = Detector(weights, spec, torch.device("cpu"), exact=True), field(SHAPE, 3)
    whole = detector.detect(image, None)
    assert whole.scores.max() == 1
    assert len(whole.points) > 1
    assert_same_cells(detector.detect(image, None, 100), whole)


def empty_fields():
    rng, ramp = np.random.default_rng(0), np.linspace(1, 3, SHAPE[1])
    return {
        "black": np.zeros(SHAPE, np.uint16),
        "saturated": np.full(SHAPE, 65535, np.uint16),
        "saturated, with noise": np.minimum(rng.normal(4110, 20, SHAPE), 4095).astype(np.uint16),
        "camera noise": rng.normal(500, 20, SHAPE).astype(np.uint16),
        "uniform noise": rng.integers(0, 256, SHAPE, np.uint8),
        "a few photons": rng.poisson(0.05, SHAPE).astype(np.uint8),
        "shaded noise": rng.poisson(300 * ramp, SHAPE).astype(np.uint16),
        "smooth shading": np.broadcast_to(300 * ramp, SHAPE).astype(np.uint16),
        "JPEG noise": imagecodecs.jpeg8_decode(
            imagecodecs.jpeg8_encode(rng.normal(20, 2, SHAPE).astype(np.uint8), 75)
        ),
        "denoised": ndimage.median_filter(rng.normal(500, 20, SHAPE), 3).astype(np.uint16),
        "resampled": ndimage.uniform_filter(rng.normal(500, 20, SHAPE), 2).astype(np.uint16),
        "hot pixels": (rng.normal(100, 3, SHAPE) + 4000 * (rng.random(SHAPE) < 1e-3)).astype(np.uint16),
    }


@pytest.mark.parametrize("name", empty_fields())
def test_nothing_from_nothing(detector, name):
    image = empty_fields()[name]
    assert [len(detector.detect(image, diameter).points) for diameter in (5, 8, 21)] == [0, 0, 0]
    assert estimate_diameter(detector, [image]) is None


@pytest.mark.parametrize("brightness", [80, 3000])
def test_three_nuclei_on_noise_give_three(detector, brightness):
    points, (y, x) = np.array([[40.2, 50.7], [150, 300], [260, 90]]), np.indices(SHAPE)
    image = np.random.default_rng(0).normal(200, 10, SHAPE)
    for row, column in points:
        image += brightness * np.clip(4.5 - np.hypot(y - row, x - column), 0, 1)
    found = detector.detect(image, estimate_diameter(detector, [image]).diameter).points
    assert match(found, points, 1).tally == (3, 0, 0)


@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (7, 5)])
def test_a_tiny_image_has_no_cells(detector, shape):
    image = np.full(shape, 9, np.uint8)
    assert len(detector.detect(image, 30).points) == 0
    assert estimate_diameter(detector, [image]) is None


def test_bit_depth_and_offset_change_nothing(detector):
    eight = (field(SHAPE, 4)[0] // 16).astype(np.uint8)
    cells = detector.detect(eight, 8)
    for gain, offset in ((16, 0), (257, 0), (16, 2000), (1 / 255, -3)):
        assert_same_cells(detector.detect(eight.astype(float) * gain + offset, 8), cells, within=0.05)


@pytest.mark.parametrize("fault", ["hot pixels", "fibre", "shading"])
def test_faults_change_the_count_by_under_3_percent(detector, fault):
    image, _ = field((512, 700), 5)
    y, x = np.indices(image.shape)
    spoilt = {
        "hot pixels": np.where(np.random.default_rng(0).random(image.shape) < 1e-3, 65535, image),
        "fibre": image + 20000 * np.exp(-0.5 * ((y - 0.5 * x - 30 * np.sin(x / 90)) / 2) ** 2),
        "shading": image * (1 + 2 * x / 700),
    }[fault]
    assert len(detector.detect(spoilt, 8).points) == pytest.approx(
        len(detector.detect(image, 8).points), rel=0.03
    )


@pytest.mark.parametrize("diameter", [5, 8, 16, 40])
def test_the_size_is_found_among_empty_wells(detector, diameter):
    empties = list(empty_fields().values())
    size = estimate_diameter(
        detector, [*empties[:5], field((400, 500), 6, diameter=diameter)[0], *empties[5:]]
    )
    assert size.diameter == pytest.approx(diameter, rel=0.15)
    assert size.images == 1


def test_a_batch_gives_each_images_own_cells_and_shrinks_when_memory_runs_out(caplog, monkeypatch):
    monkeypatch.setattr(Detector, "gpu_batch_pixels", 2**24)
    detector = Detector.load(read_model(None), "cpu", exact=True)
    images = [field(shape, seed)[0] for seed, shape in enumerate([(96, 120)] * 5 + [(80, 64)])]
    alone = [detector.detect(image, 8) for image in images]
    sizes, room = [], 2

    def small_card(_, inputs):
        sizes.append(len(inputs[0]))
        if sizes[-1] > room:
            raise torch.OutOfMemoryError

    detector.network.register_forward_pre_hook(small_card)
    detector.batch_pixels = 2**24
    pieces = [piece for image in images for piece in detector.pieces(image, 8, 999)]
    for batched, cells in zip(detector.find(pieces), alone, strict=True):
        assert_same_cells(batched, cells)
    assert sizes == [5, 2, 2, 1, 1]
    assert Detector.gpu_batch_pixels == 2 * 96 * 120
    assert "batches are now 2" in caplog.text
    room = 0
    with pytest.raises(RunError, match="Lower --tile"):
        detector.find(pieces)


def test_a_fault_of_the_card_stops_the_run_and_blames_no_image():
    def broken(*_):
        raise torch.AcceleratorError("CUDA error: an illegal memory access\nAdvice on debugging")

    detector = Detector.load(read_model(None), "cpu", exact=True)
    detector.network.register_forward_pre_hook(broken)
    with pytest.raises(RunError, match=r"GPU failed \(CUDA error: an illegal memory access\)"):
        detector.detect(field(SHAPE, 0)[0], 8)


@pytest.mark.gpu
def test_a_gpu_finds_the_cells_that_the_cpu_does():
    gpu, cpu = Detector.load(read_model(None), "cuda"), Detector.load(read_model(None), "cpu", exact=True)
    images = [field((512, 1392), seed)[0] for seed in range(4)]
    batched = gpu.find([piece for image in images for piece in gpu.pieces(image, 8, 2560)])
    for image, cells in zip(images, batched, strict=True):
        assert match(cells.points, cpu.detect(image, 8).points, 0.1).tally.f1 > 0.995
        assert match(gpu.detect(image, 8, 333).points, cells.points, 0.01).tally.f1 > 0.999
