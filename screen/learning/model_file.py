"""Model files: safetensors, with a description. Reading one needs no torch and runs no code."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Generic, TypeVar

from pydantic import Field, ValidationError

from screen.errors import InputError
from screen.frozen import Frozen

FORMAT_VERSION = 1
METADATA_KEY, CHECKSUM_KEY = "platescreen", "weights_sha256"
USES = {
    "detect": "a detector, for `detect` and scratch assays",
    "segment": "a segmenter, for `segment`, `--task segment` and scaffolds",
}

Width = Annotated[int, Field(ge=1, le=512)]


class Description(Frozen):
    """What every model says about itself."""

    format_version: int = FORMAT_VERSION
    task: str
    credit: str = ""
    """Whose data and labels the model learnt from."""
    training: dict[str, object] = Field(default_factory=dict)
    """The settings that it was trained with."""
    scores: dict[str, float] = Field(default_factory=dict)
    """How it did on the images held out of training."""


D = TypeVar("D", bound=Description, covariant=True)


@dataclass(frozen=True)
class ModelFile(Generic[D]):
    """A checked model, as bytes, so that it reaches workers that share no disk with the client."""

    name: str = field(compare=False)
    spec: D = field(compare=False)
    digest: str
    content: bytes = field(repr=False, compare=False)


def checksum(content: bytes) -> str:
    """Digest the weights of a safetensors file: all that follows its header, whose length comes first."""
    return hashlib.sha256(content[8 + int.from_bytes(content[:8], "little") :]).hexdigest()


def read_model_file(path: Path, kind: type[D]) -> ModelFile[D]:
    """Read a model of this `kind`. Anything else is an error."""
    from safetensors import SafetensorError, safe_open

    advice = "Give a file written by `platescreen train`, or leave out --model to use the shipped model."
    if not path.is_file():
        raise InputError(f"{path}: there is no such model file. {advice}")
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
        described = json.loads(metadata[METADATA_KEY])
        if described["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{path}: the model has format {described['format_version']}, and this platescreen reads "
                f"up to {FORMAT_VERSION}. Upgrade platescreen."
            )
        if kind is Description:
            described = {name: described[name] for name in kind.model_fields}
        elif described["task"] != (task := kind.model_fields["task"].default):
            raise InputError(f"{path}: this is {USES[described['task']]}. Give {USES[task]}.")
        spec = kind.model_validate(described)
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path}: the file is damaged, or is not safetensors ({error}). {advice}") from error
    except (KeyError, TypeError, json.JSONDecodeError, ValidationError) as error:
        raise InputError(f"{path}: this is not a platescreen model. {advice}") from error
    content = path.read_bytes()
    if metadata.get(CHECKSUM_KEY, checksum(content)) != checksum(content):
        raise InputError(
            f"{path}: the file is damaged: its weights do not match their checksum. Copy it again."
        )
    return ModelFile(str(path), spec, hashlib.sha256(content).hexdigest(), content)


def task_of(path: Path) -> str:
    return read_model_file(path, Description).spec.task
