"""The manual's examples run, its links lead somewhere, and its list of columns is current."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from plates import write_screen

import screen

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, client):
    folder = tmp_path_factory.mktemp("manual")
    screen.run(write_screen(folder), folder / "out", client=client)
    screen.query(folder / "out", "select plate, well, time_h, y, x from cells").to_csv(folder / "points.csv")
    return folder


@pytest.mark.parametrize(
    "code", blocks("tables.md", "python") + blocks("running.md", "python"), ids=lambda c: c.split()[1]
)
def test_the_python_recipes(folder, monkeypatch, code):
    monkeypatch.chdir(folder)
    exec(code, {})


def test_the_commands_on_tables(folder, command):
    for line in "".join(blocks("tables.md", "sh")).splitlines():
        done = command(*shlex.split(line)[1:], cwd=folder)
        assert done.returncode == 0, done.stderr


def test_the_list_of_columns_is_current():
    written = runpy.run_path(ROOT / "docs" / "write_columns.py")["page"]()
    assert (ROOT / "docs" / "columns.md").read_text() == written, "run docs/write_columns.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
