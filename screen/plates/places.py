"""The columns by which any table says where a row belongs: its plate, its well, its field's position."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from screen.errors import InputError
from screen.plates.wells import join_well, spell_well
from screen.sheets import Sheet

PLACE_SYNONYMS = {
    "plate": ("Metadata_Plate", "plate_id", "plate_name", "plate_barcode", "barcode", "assay_plate_barcode"),
    "well": ("well_position", "Metadata_Well", "well_id", "well_name", "wells", "destination_well"),
    "row": ("well_row", "Metadata_Row"),
    "column": ("col", "well_column", "well_col", "Metadata_Column", "Metadata_Col"),
}


def read_wells(sheet: Sheet) -> NDArray:
    """Return the `well` column, or else `row` and `column` joined, spelled `A01`."""
    if "well" in sheet:
        given = sheet.text("well")
    elif "row" in sheet and "column" in sheet:
        given = sheet.text("row") + "\n" + sheet.text("column")
    else:
        raise InputError(
            f"{sheet.path}: there is no `well` column, nor a `row` and a `column`; the header has "
            f"{', '.join(sheet.frame)[:300]}. Add one, or say which it is with --column well=NAME."
        )
    codes, names = pd.factorize(given)
    for code, name in enumerate(names):
        try:
            # Quotes and apostrophes are how people keep a spreadsheet from dropping the 0 of 03.
            parts = [part.strip("\"'") for part in name.split("\n", 1)]
            names[code] = spell_well(name) if "well" in sheet else join_well(*parts)
        except ValueError as error:
            raise sheet.error(int((codes == code).argmax()), str(error), "well") from error
    return names[codes]


def read_origins(sheet: Sheet) -> NDArray | None:
    """Return each row's (`field_y`, `field_x`), if the table has them."""
    if ("field_y" in sheet) != ("field_x" in sheet):
        raise InputError(
            f"{sheet.path}: a field's position needs both `field_y` and `field_x`. Add the other."
        )
    if "field_y" not in sheet:
        return None
    return np.column_stack([sheet.numbers("field_y"), sheet.numbers("field_x")])
