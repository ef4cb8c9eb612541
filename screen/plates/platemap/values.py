"""Roles, doses and names in a plate map, as people write them."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from screen.sheets import Sheet
from screen.sheets.headers import plain
from screen.sheets.sheet import NO_VALUE, NUMBER

ROLES_IN_NAMES = {
    "negative": ("negative", "negcon", "negativecontrol", "negcontrol", "negctrl", "negativectrl"),
    "positive": ("positive", "poscon", "positivecontrol", "poscontrol", "posctrl", "positivectrl"),
    "empty": ("empty", "emptywell", "blank", "nocells", "unused"),
}
"""Words that no gene or compound is called, so they give a role even as a perturbation's name."""
_MORE_ROLES = {
    "sample": ("sample", "trt", "treatment", "treated", "test", "compound", "library", "experimental"),
    "negative": ("neg", "nc", "vehicle", "ctlvehicle", "mock", "untreated", "dmso", "ntc", "nontargeting"),
    "positive": ("pos", "pc", "posconcp", "poscondiverse", "posconorf", "trtposcon"),
}
ROLES = {word: role for each in (ROLES_IN_NAMES, _MORE_ROLES) for role in each for word in each[role]}
MICROMOLAR = {"pM": 1e-6, "nM": 1e-3, "µM": 1.0, "mM": 1e3, "M": 1e6}
_MOLAR = {plain(unit): unit for unit in MICROMOLAR} | {"um": "µM"}
_MONTH = r"(?:jan|feb|mar|mär|mrz|apr|may|jun|jul|aug|sept?|oct|okt|nov|dec|dez)"
_DATE = re.compile(
    rf"\d\d?[-. /]+{_MONTH}(?:[-. /]+\d{{2,4}})?|{_MONTH}[- ]\d\d|\d{{4}}[-/]\d\d[-/]\d\d(?:[ T][\d:]+)?"
    r"|\d\d?[/.]\d\d?[/.](?:\d\d){1,2}",
    re.IGNORECASE,
)
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d\d", re.IGNORECASE)
_ERROR = re.compile(r"#(?:N/A|NV|[A-Z/0]+[!?])")
_RETYPE = "Format the column as text, and type the name again."
_REWRITTEN = (
    (_DATE, ("perturbation", "reagent"), f"is a date, as Excel makes of genes such as SEPT2. {_RETYPE}"),
    (
        _ROUNDED,
        ("plate", "perturbation", "reagent"),
        f"is a name that Excel has rounded as a number. {_RETYPE}",
    ),
    (
        _ERROR,
        ("plate", "perturbation", "reagent", "class"),
        "is a formula's error. Correct it, or leave it blank.",
    ),
)


def check_names(sheet: Sheet) -> None:
    """Refuse the names that a spreadsheet has rewritten: SEPT2 as a date, 2310009E13 as a number."""
    for pattern, columns, why in _REWRITTEN:
        for column in (name for name in columns if name in sheet):
            sheet.refuse(column, [bool(pattern.fullmatch(name)) for name in sheet.typed(column)], why)


def read_roles(sheet: Sheet) -> list[str]:
    """Return our name for each role, or "" where none is given."""
    typed = sheet.typed("role")
    roles = ["" if word.casefold() in NO_VALUE else ROLES.get(plain(word)) for word in typed]
    why = "is not a role. Write sample, negative, positive or empty."
    sheet.refuse("role", [role is None for role in roles], why)
    return [role or "" for role in roles]


def read_doses(sheet: Sheet) -> tuple[list[float | None], list[str]]:
    """Return each dose, and the unit written after it."""
    typed = sheet.typed("dose")
    parts = typed.str.extract(rf"^({NUMBER})\s*([%a-zA-Zµμ][a-zA-Zµμ/ ]*)$")
    bare = replace(sheet, frame=pd.DataFrame({"dose": parts[0].fillna(typed)}))
    return [None if np.isnan(dose) else dose for dose in bare.nullable("dose")], parts[1].fillna("").tolist()


def in_one_unit(doses: pd.Series, units: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Put molar doses in µM if they come in several units, so that 10 nM is never pooled with 10 µM."""
    units = units.map(lambda unit: _MOLAR.get(unit.casefold(), unit))
    factors = units.map(MICROMOLAR)
    if factors.nunique() < 2:
        return doses, units
    converted = (doses * factors.fillna(1.0)).map(lambda dose: float(f"{dose:.12g}"))
    return converted, units.where(factors.isna(), "µM")
