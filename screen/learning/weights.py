"""Networks to and from model files, and the device and precision that they run in."""

from pathlib import Path
from typing import TypeVar

import safetensors.torch
import torch
from torch import nn

from screen.errors import InputError
from screen.learning.model_file import CHECKSUM_KEY, METADATA_KEY, Description, ModelFile, checksum
from screen.storage import write_atomically

N = TypeVar("N", bound=nn.Module)


def save_model(network: nn.Module, spec: Description, path: Path) -> None:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in network.state_dict().items()}
    metadata = {METADATA_KEY: spec.model_dump_json(), CHECKSUM_KEY: checksum(safetensors.torch.save(tensors))}
    write_atomically(path, safetensors.torch.save(tensors, metadata))


def with_weights(network: N, model: ModelFile) -> N:
    tensors = safetensors.torch.load(model.content)
    damaged = f"{model.name}: the model is damaged: {{}}. Copy it again, or train it again."
    try:
        network.load_state_dict(tensors)
    except RuntimeError as error:
        raise InputError(damaged.format("its weights do not fit its network")) from error
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise InputError(damaged.format("some weights are not numbers"))
    return network


def choose_device(name: str) -> torch.device:
    """Resolve `auto`, `cpu` or `cuda`. Asking for a GPU that is not there is an error."""
    available = name != "cpu" and torch.cuda.is_available()
    if name == "cuda" and not available:
        raise InputError(
            f"--device cuda was asked for, but torch {torch.__version__} sees no GPU. "
            "Check the driver and CUDA_VISIBLE_DEVICES, or use --device cpu."
        )
    return torch.device("cuda" if available else "cpu")


def has_bfloat16(device: torch.device) -> bool:
    """Say whether the device computes in bfloat16 natively. Where it is emulated, it is slower."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def describe_device(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "the CPU"
