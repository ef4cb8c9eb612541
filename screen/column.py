"""How a table's column is declared. Schemas and the manual's column lists both come from these."""

from typing import Literal, NamedTuple


class Column(NamedTuple):
    name: str
    type: Literal["string", "bool", "int32", "float32", "float64", "outline"]
    """An `outline` is a list of closed rings, each a list of (y, x) pairs."""
    unit: str
    """Empty for a name, a count or a ratio. `L` stands for the run's length unit, µm or px."""
    meaning: str
