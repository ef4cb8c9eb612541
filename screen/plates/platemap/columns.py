"""What plate maps call their columns."""

import re
from collections.abc import Mapping, Sequence

from screen.errors import InputError
from screen.plates.places import PLACE_SYNONYMS
from screen.sheets.headers import Wanted, plain

RIVALS = ("gene", "drug", "compound", "treatment")
"""Each means the perturbation alone. Two together may be a combination, so neither is chosen."""
SYNONYMS = PLACE_SYNONYMS | {
    "perturbation": (
        *("Metadata_Perturbation", *RIVALS, "gene_symbol", "genes", "gene_name", "drug_name"),
        *("compound_name", "Metadata_Gene", "Metadata_Compound", "Metadata_Treatment", "pert_iname"),
        *("condition", "target", "sirna", "sample", "sample_name", "broad_sample", "compound_id", "gene_id"),
    ),
    "role": ("control_type", "pert_type", "well_type", "well_role", "Metadata_control_type"),
    "class": ("moa", "mechanism"),
    "reagent": ("reagent_id", "sirna_id", "guide", "sgrna"),
    "dose": ("concentration", "conc", "Metadata_Dose", "Metadata_Concentration"),
    "dose_unit": ("concentration_unit", "unit", "units"),
}
_WITH_UNIT = re.compile(r"(?:dose|conc|concentration)([munpμ]m|[munμ]gml)")


def unit_in(name: str) -> str:
    """Return the unit in a header such as `Conc (µM)`, or else ""."""
    found = _WITH_UNIT.fullmatch(plain(name))
    return found[1].replace("gml", "g/ml") if found else ""


def wanted_columns(header: Sequence[str], renamed: Mapping[str, str]) -> Wanted:
    """Return the columns of a map. `header` adds its own spelling of a dose, such as `Conc (µM)`."""
    doses = list(filter(unit_in, header))
    return Wanted((), list(SYNONYMS), {**SYNONYMS, "dose": (*SYNONYMS["dose"], *doses)}, renamed)


def check_perturbation(where: object, header: Sequence[str], renamed: Mapping[str, str]) -> None:
    """Refuse names among which the perturbation is absent, or could be either of two."""
    Wanted(["perturbation"], list(SYNONYMS), SYNONYMS, renamed).check(where, header)
    taken = set(map(plain, renamed.values()))
    rivals = [name for name in header if plain(name) in RIVALS and plain(name) not in taken]
    if rivals[1:] and "perturbation" not in (*renamed, *map(plain, header)):
        raise InputError(
            f"{where}: either `{rivals[0]}` or `{rivals[1]}` could be the perturbation. "
            f"Say which, as in --column perturbation={rivals[0]}."
        )
