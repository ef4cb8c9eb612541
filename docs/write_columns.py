"""Write docs/columns.md from the columns' declarations: `python docs/write_columns.py`."""

from pathlib import Path

from screen.analysis.columns import TABLES as OF_THE_ANALYSIS
from screen.tables.schemas import TABLES as OF_THE_ENGINE

INTRODUCTION = """# Columns

`L` is the run's unit of length, which the column `unit` names. A spacing is 1 / √density. What cannot be
measured is null. [Tables](tables.md) says how to open these, and `docs/write_columns.py` writes this page.
"""


def page() -> str:
    lines = [INTRODUCTION]
    for table, columns in (OF_THE_ENGINE | OF_THE_ANALYSIS).items():
        lines += [f"## `{table}`", "", "| Column | Type | Unit | Meaning |", "|---|---|---|---|"]
        for name, kind, unit, meaning in columns:
            lines.append("| `{}` | {} | {} | {} |".format(name, kind, unit, meaning.replace("|", r"\|")))
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    Path(__file__).with_name("columns.md").write_text(page(), encoding="utf-8")
