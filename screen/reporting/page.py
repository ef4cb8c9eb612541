"""Putting the report together."""

import json
import logging
from importlib.metadata import version
from typing import Any

import pandas as pd
import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from screen.analysis import store
from screen.engine.folder import Record, RunFolder
from screen.reporting.screens import screen_contents
from screen.storage import Location, retrying, write_atomically

log = logging.getLogger(__name__)
LIBRARIES = ("platescreen", "numpy", "scipy", "pandas")
UNUSED_SETTINGS = {
    "scratch": ("scaffold", "labels"),
    "scaffold": ("monolayer", "analysis", "contrast", "precision"),
}


def write_report(folder: RunFolder) -> Location:
    """Write the report of the folder's stored analysis, and return where it is."""
    stored = store.recall(folder.root)
    run = RunFolder(stored.request.run_folder(folder.root))
    record = run.record()
    if record.assay == "scaffold":
        from screen.reporting.scaffolds import scaffold_contents

        template, contents = "scaffolds.html", scaffold_contents(folder, run) | {"findings": stored.findings}
    else:
        template, contents = "report.html", screen_contents(folder, run, stored)
    page = _template(template).render(
        name=folder.root.name,
        record=record,
        settings=_settings(record, stored.request),
        versions={name: version(name) for name in LIBRARIES},
        **{name: _plain(value) for name, value in contents.items()},
    )
    path = folder.root / store.REPORT
    retrying(lambda: write_atomically(path, page.encode()))
    log.info("The report is %s.", path)
    return path


def _template(name: str) -> Template:
    environment = Environment(
        loader=PackageLoader("screen.reporting"), autoescape=True, undefined=StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters["number"] = _number
    return environment.get_template(name)


def _number(value: float | None, form: str = ".3g") -> str:
    if value is None:
        return "\N{EN DASH}"
    text = format(value, form)
    return (f"{value:,.0f}" if "e+" in text else text).replace("-", "−")


def _plain(value: Any) -> Any:
    """Return a table as a list of rows, with None for null; and anything else as it is."""
    is_table = isinstance(value, pd.DataFrame)
    return json.loads(value.to_json(orient="records", double_precision=15)) if is_table else value


def _settings(record: Record, request: store.Request) -> str:
    used = {
        name: value
        for name, value in (record.settings | request.model_dump(mode="json")).items()
        if value is not None and name not in UNUSED_SETTINGS[record.assay]
    }
    return yaml.safe_dump(used, sort_keys=False, allow_unicode=True)
