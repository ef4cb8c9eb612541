"""The base of every group of settings."""

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """Immutable, serialisable data that refuses unknown keys and non-finite numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
