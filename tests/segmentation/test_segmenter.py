import imagecodecs
import numpy as np
import pytest
import torch
from scipy import ndimage

from screen.learning.grid import Grid
from screen.segmentation import instances
from screen.segmentation.compact import Compact
from screen.segmentation.examples import Crops, Example, _offsets
from screen.segmentation.fibres import bare_fibres
from screen.segmentation.masks import Prior, draw
from screen.segmentation.nuclei import Instances, from_labels, lift, paint
from screen.segmentation.scoring import compare, summarise
from screen.segmentation.segmenter import Segmenter
from screen.segmentation.sizing import size_one
from screen.segmentation.spec import NETWORK_REACH, SegmenterSpec, read_segmenter
from screen.segmentation.threshold import baseline, guess_width
from screen.segmentation.volume import Volume, scaled
from screen.simulation.scaffold import CELL_TYPES, grow_specimen

VOXEL = (1.7, 0.7, 0.7)


@pytest.fixture(scope="module")
def segmenter():
    return Segmenter.load(read_segmenter(None, 3), "cpu")


@pytest.fixture(scope="module")
def specimen():
    return grow_specimen((19, 83, 331), VOXEL, 90, CELL_TYPES["epithelial"], np.random.default_rng(7))


def packed(shape, seed=0):
    return draw(Prior(9.0, 0.1, 1.0, 1.0), shape, 0.3, np.random.default_rng(seed)).labels


@pytest.mark.parametrize("axes", [2, 3])
def test_the_network_sees_no_further_than_it_says(axes):
    network = Compact(axes, (2, 2))
    for parameter in network.parameters():
        parameter.data.fill_(0.1)
    for at in range(28, 32):
        image = torch.ones(1, 1, *[4] * (axes - 1), 64, requires_grad=True)
        network(image)[..., at].sum().backward()
        assert (image.grad.nonzero()[:, -1] - at).abs().max() <= NETWORK_REACH


@pytest.mark.parametrize("shape", [(90, 70), (30, 41, 37)])
def test_true_offsets_give_back_touching_nuclei(shape):
    labels = packed(shape)
    assert ndimage.label(labels)[1] < 0.8 * labels.max()
    found = instances.by_votes(
        np.where(labels, 1, -1), _offsets(labels), SegmenterSpec(axes=len(shape), diameter=9)
    )
    voxels, nuclei = compare(found.owners, labels)
    assert voxels.f1 > 0.99
    assert nuclei.precision == 1
    assert nuclei.recall > 0.85


def test_erosion_parts_what_a_neck_joins_and_drops_specks():
    mask = np.full((9, 9, 24), -1.0)
    mask[1:8, 1:8, 1:8] = mask[1:8, 1:8, 10:17] = mask[4, 4, 8:10] = mask[4, 4, 21] = 1
    assert np.bincount(instances.by_erosion(mask).owners.ravel())[1:].tolist() == [344, 344]


@pytest.mark.parametrize("source", [(9, 47, 61), (31, 13, 20)])
def test_lifting_equals_interpolating_the_whole_image(source):
    labels = packed(shape := (20, 24, 28))
    sureness = np.where(labels, 1, -1) * np.random.default_rng(0).uniform(0.5, 2, shape).astype(np.float32)
    grid, found = Grid(source, shape), Instances(sureness, labels, np.zeros((labels.max(), 3)))
    at = np.moveaxis(grid.from_source(np.moveaxis(np.indices(source), 0, -1)), -1, 0)
    expected = np.zeros(source, int)
    for n in range(1, labels.max() + 1):
        inside = (
            ndimage.map_coordinates(
                np.abs(sureness) * np.where(labels == n, 1, -1), at, order=1, mode="nearest"
            )
            > 0
        )
        assert not expected[inside].any()
        expected[inside] = expected.max() + 1
    assert np.array_equal(
        paint(list(lift(found, range(labels.max()), sureness, grid, grid.whole)), source), expected
    )


def test_a_stack_is_resampled_as_its_planes_and_then_its_depth_would_be(monkeypatch):
    monkeypatch.setattr("screen.learning.grid.SLAB_VOXELS", 500)
    stack, grid = np.random.default_rng(0).random((12, 20, 30)), Grid((12, 20, 30), (4, 10, 10))
    expected = stack.reshape(4, 3, 10, 2, 10, 3).mean(axis=(1, 3, 5))
    assert np.allclose(grid.read(stack, window := np.s_[1:4, 2:9, 0:7]), expected[window])


def test_scores_against_a_count_of_every_pair():
    truth = packed((60, 60))
    found = np.roll(truth, 2, axis=0) * (np.indices(truth.shape)[1] < 45)
    ours, theirs = ([each == n for n in np.unique(each)[1:]] for each in (found, truth))
    true = sum((a & b).sum() / (a | b).sum() > 0.5 for a in ours for b in theirs)
    scores = summarise([compare(found, truth)])
    assert 0 < true < len(ours)
    assert scores["f1"] == pytest.approx(2 * true / (len(ours) + len(theirs)))
    assert scores["dice"] == pytest.approx(
        2 * (found * truth > 0).sum() / ((found > 0).sum() + (truth > 0).sum())
    )


def test_crops_keep_labels_on_their_nuclei(specimen):
    example = Example("", Volume(100.0 * (specimen.labels > 0), VOXEL), 13, specimen.labels)
    batch = Crops([example], 9, 32, {}).batch(6, np.random.default_rng(0))
    assert np.corrcoef((batch.images * batch.counted).ravel(), batch.inside.ravel())[0, 1] > 0.999
    assert np.corrcoef(batch.voting.ravel(), batch.inside.ravel())[0, 1] > 0.9


def test_the_shipped_model_beats_a_threshold_among_fibres(segmenter, specimen):
    volume = Volume(specimen.image, VOXEL)
    width, _ = size_one(segmenter, volume)
    assert width == pytest.approx(9 / 0.7, rel=0.12)
    ours, plain = (
        summarise([compare(paint(find(volume, width), volume.shape), specimen.labels)])
        for find in (segmenter.segment, baseline)
    )
    assert ours["dice"] > max(0.83, plain["dice"])
    assert ours["f1"] > max(0.9, plain["f1"])


def test_tiles_change_nothing(segmenter, specimen):
    volume = Volume(specimen.image, VOXEL)
    whole, tiled = (paint(segmenter.segment(volume, 12.3, tile), volume.shape) for tile in (2560, 47))
    assert tiled.max() == whole.max() > 70
    # Rounding in the network may move a voxel that is exactly on a surface.
    assert np.count_nonzero(tiled != whole) <= 2


@pytest.mark.parametrize("diameter", [6, 11, 25])
@pytest.mark.parametrize("kind", ["black", "saturated", "noise", "photons"])
def test_nothing_from_nothing(segmenter, kind, diameter):
    shape, rng = (16, 70, 90), np.random.default_rng(0)
    stacks = {
        "black": np.zeros(shape),
        "saturated": np.full(shape, 4095),
        "noise": rng.normal(100, 5, shape),
        "photons": rng.poisson(0.3, shape),
    }
    volume = Volume(stacks[kind], VOXEL)
    assert segmenter.segment(volume, diameter) == []
    assert size_one(segmenter, volume) is None


@pytest.mark.parametrize("width", [8, 20, 50])
def test_a_threshold_guesses_the_width_of_discs(width):
    labels = draw(Prior(width, 0.1, 1.0, 1.0), (12 * width,) * 2, 0.2, rng := np.random.default_rng(0)).labels
    assert guess_width(Volume(rng.normal(labels > 0, 0.2), (1, 1))) == pytest.approx(width, rel=0.25)


def test_labels_to_nuclei_and_back():
    assert np.array_equal(paint(from_labels(labels := packed((20, 24, 28))), labels.shape), labels)


@pytest.mark.gpu
def test_a_gpu_finds_the_same_nuclei(segmenter, specimen):
    volume, on_gpu = Volume(specimen.image, VOXEL), Segmenter.load(read_segmenter(None, 3), "cuda")
    voxels, nuclei = compare(*(paint(each.segment(volume, 13), volume.shape) for each in (on_gpu, segmenter)))
    assert min(voxels.f1, nuclei.f1) > 0.99


def test_bare_fibres_are_found_without_labels_and_nuclei_are_not(specimen):
    shrunk = Example("", Volume(specimen.image, VOXEL), 13, specimen.labels + 10**4 * specimen.fibres).at(9)
    found = bare_fibres(scaled(shrunk.volume.voxels, shrunk.levels), 9)
    assert found[shrunk.labels == 10**4].mean() > 0.3
    assert found[shrunk.labels % 10**4 > 0].mean() < 0.06


def test_blotchy_noise_does_not_hide_the_nuclei_on_it():
    rng, (y, x) = np.random.default_rng(0), np.indices((320, 320))
    noise = imagecodecs.jpeg8_decode(
        imagecodecs.jpeg8_encode(rng.normal(20, 2, y.shape).astype(np.uint8), 75)
    )
    nuclei = 25 * np.clip(5 - np.hypot(y % 80 - 45, x % 80 - 45), 0, 1)
    bare, shown = (Volume(each.astype(np.float32), (1, 1)).levels(9) for each in (noise, noise + nuclei))
    assert bare.span > 60
    assert shown.span == pytest.approx(25, rel=0.25)
