"""Write docs/columns.md from the columns' declarations: `python docs/write_columns.py`."""

from pathlib import Path

from screen.analysis import columns as analysis
from screen.tables.schemas import SCAFFOLD_TABLES, SCRATCH_TABLES

INTRODUCTION = """# Columns

`L` is the run's unit of length, which the column `unit` names. A spacing is 1 / √density. What cannot be
measured is null. [Tables](tables.md) says how to open these, and `docs/write_columns.py` writes this page.
"""


def page() -> str:
    lines = [INTRODUCTION]
    titled = {f"`{name}`": columns for name, columns in (SCRATCH_TABLES | analysis.TABLES).items()}
    for name, columns in (SCAFFOLD_TABLES | analysis.SCAFFOLD_TABLES).items():
        titled[f"`{name}` of a scaffold assay"] = columns
    for title, columns in titled.items():
        lines += [f"## {title}", "", "| Column | Type | Unit | Meaning |", "|---|---|---|---|"]
        for name, kind, unit, meaning in columns:
            lines.append("| `{}` | {} | {} | {} |".format(name, kind, unit, meaning.replace("|", r"\|")))
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    Path(__file__).with_name("columns.md").write_text(page(), encoding="utf-8")
