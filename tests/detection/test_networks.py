import pytest
import torch

from screen.detection.networks import build_network
from screen.detection.spec import NetworkSpec
from screen.learning.optimizers import _orthogonal


@pytest.mark.parametrize("architecture", ["compact", "unet", "resnet"])
def test_no_pixel_has_an_effect_beyond_the_stated_reach(architecture):
    spec = NetworkSpec(architecture=architecture, maps=2)
    network = build_network(spec)
    # NaN spreads through every layer, whatever the weights.
    images = torch.zeros(spec.stride, 1, 16, 320)
    images[range(spec.stride), 0, :, range(160, 160 + spec.stride)] = torch.nan
    with torch.no_grad():
        image, _, _, column = network(images).isnan().nonzero().T
    assert spec.reach - spec.stride < (column - 160 - image).abs().max() <= spec.reach


def test_the_published_network_has_48_maps_on_four_levels():
    def convolution(inputs, outputs, side=3):
        return (inputs * side**2 + 1) * outputs

    expected = convolution(1, 48, 7) + 12 * convolution(48, 48) + 4 * convolution(96, 48) + convolution(48, 1)
    assert sum(p.numel() for p in build_network(NetworkSpec(architecture="unet")).parameters()) == expected


def test_muon_keeps_a_gradients_directions_and_evens_their_sizes():
    gradient = (
        torch.randn(8, 30, generator=torch.Generator().manual_seed(0)) * torch.logspace(0, 1.3, 8)[:, None]
    )
    left, _, right = torch.linalg.svd(gradient, full_matrices=False)
    sizes = left.T @ _orthogonal(gradient) @ right.T
    assert (sizes - torch.eye(8)).abs().max() < 0.35
