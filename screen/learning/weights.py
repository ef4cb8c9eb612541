"""Networks to and from model files, and the device and precision that they run in."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Lock
from typing import TypeVar

import safetensors.torch
import torch
from torch import nn

from screen.errors import InputError, RunError
from screen.learning.model_file import CHECKSUM_KEY, METADATA_KEY, Description, ModelFile, checksum
from screen.storage import write_atomically

N = TypeVar("N", bound=nn.Module)
_CARD = Lock()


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


@contextmanager
def computing_on(device: torch.device, half: bool = False) -> Iterator[None]:
    """On a GPU, take the card from this process's other threads, and compute in float16 or true float32."""
    with ExitStack() as modes:
        if device.type == "cuda":
            modes.enter_context(_CARD)
            modes.enter_context(torch.autocast("cuda", torch.float16, half))
            # By default, cuDNN's float32 has only the 10 bits of a float16's mantissa.
            modes.enter_context(torch.backends.cudnn.flags(enabled=True, allow_tf32=False))
        yield


@contextmanager
def card_errors() -> Iterator[None]:
    """Keep a fault of the GPU from being blamed on an image."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise RunError(
            "The GPU has too little free memory. Lower --tile, free the card, or give --device cpu."
        ) from error
    except torch.AcceleratorError as error:
        reason = str(error).partition("\n")[0]
        raise RunError(f"The GPU failed ({reason}). Check the card, or give --device cpu.") from error
