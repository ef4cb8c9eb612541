"""The command line of a benchmark that is made of sections, each giving a table."""

import argparse
import json
import tempfile
from functools import wraps
from pathlib import Path

import pandas as pd


def run_sections(description, sections, *arguments):
    """Run the chosen `sections`, each a function of the options that gives rows. Return their tables.

    `arguments` are pairs of a name and the keywords of `add_argument`.
    """
    named = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name, keywords in arguments:
        parser.add_argument(name, **keywords)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"of {', '.join(named)}; by default all"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    options, tables = parser.parse_intermixed_args(), {}
    if unknown := set(options.sections) - set(named):
        parser.error(f"no section is named {', '.join(sorted(unknown))}")
    for name in options.sections or named:
        tables[name] = table = pd.DataFrame(named[name](options))
        shown = table.to_string(index=False, float_format="{:.3f}".format, na_rep="")
        print(named[name].__doc__, shown, "", sep="\n", flush=True)
    if options.json:
        rows = {name: json.loads(table.to_json(orient="records")) for name, table in tables.items()}
        options.json.write_text(json.dumps(rows, indent=1))
    return tables


def in_scratch(section):
    """Give a section an empty folder as its second argument."""

    @wraps(section)
    def run(options):
        with tempfile.TemporaryDirectory() as scratch:
            return list(section(options, Path(scratch)))

    return run
