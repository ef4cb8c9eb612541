"""The one reader of users' tables: plate maps, manifests, points and tables of wells, as people save them."""

from screen.sheets.headers import POINT_SYNONYMS
from screen.sheets.reading import read_sheet
from screen.sheets.sheet import Sheet

__all__ = ["POINT_SYNONYMS", "Sheet", "read_sheet"]
