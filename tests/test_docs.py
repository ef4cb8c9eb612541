"""The manual's examples run, its links lead somewhere, and its list of columns is current."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from plates import field, write_screen

import screen
from screen.cli import app
from screen.engine import cluster
from screen.simulation.settings import SimulationSettings
from screen.verbs import demo

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SCAFFOLDS = {"conditions": {"porous": (25, 2)}, "specimens": 1, "shape": (24, 96, 96)}
STAND_INS = {
    "/data/export": "export",
    "INPUT": "export",
    "DATA": "dotted",
    "--minutes \\d+": "--minutes 0.005 --config brief.yaml",
}
FOR_STACKS = {"INPUT": "stacks/manifest.csv", "DATA|LABELLED": "stacks", "map.xlsx": "stacks/platemap.csv"}


def blocks(page, language):
    """A block that starts by saying what it needs is not run."""
    found = re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)
    return [block for block in found if not block.startswith("# Needs ")]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, client):
    """A folder with all that the manual's examples name."""
    folder = tmp_path_factory.mktemp("manual")
    manifest = write_screen(folder / "files", wells=8)
    (folder / "export").mkdir()
    for row in pd.read_csv(manifest).itertuples():
        shutil.copy(
            manifest.with_name(row.path), folder / f"export/VID1_{row.well}_1_00d{row.time_h:02}h00m.tif"
        )
    shutil.copytree(manifest.parent, folder, dirs_exist_ok=True)
    wells = [f"A{n:02}" for n in range(1, 9)]
    layout = pd.DataFrame({"well": wells, "perturbation": ["DMSO"] * 6 + ["drug"] * 2})
    layout["role"] = ["negative"] * 6 + ["sample"] * 2
    layout.to_excel(folder / "map.xlsx", index=False)
    shutil.copy(folder / "map.xlsx", folder / "corrected.xlsx")
    layout.to_csv(folder / "layout.csv", index=False)
    pd.DataFrame({"well": wells, "viability": [9, 10, 11, 10, 9, 11, 2, 3]}).to_csv(folder / "wells.csv")
    for kind in ("images", "dots"):
        (folder / "dotted" / kind).mkdir(parents=True)
    for n in range(3):
        image, dots = field((96, 128), n)
        tifffile.imwrite(folder / f"dotted/images/{n}.tif", image)
        np.savetxt(folder / f"dotted/dots/{n}.csv", dots, delimiter=",", header="y,x", comments="")
    (folder / "brief.yaml").write_text("train: {epochs: 1}\nsegmenter: {epochs: 1}")
    screen.simulate(folder / "stacks", assay="scaffold", scaffold=SCAFFOLDS)
    shutil.copy(next(folder.glob("stacks/images/*")), folder / "stack.tif")
    screen.run(folder / "export", folder / "out", client=client, platemap=folder / "map.xlsx")
    screen.query(folder / "out", "select plate, well, time_h, y, x from cells").to_csv(folder / "points.csv")
    return folder


@pytest.fixture
def here(inputs, tmp_path, client, monkeypatch):
    """Work in a copy of the inputs. A cluster that is already up stands in for a new one."""
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "here"))
    monkeypatch.setattr(cluster, "local_cluster", lambda *_: nullcontext(client.cluster))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_the_python_recipes(here, page):
    for code in blocks(page, "python"):
        exec(code, {})


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name)
def test_the_commands(here, page, monkeypatch):
    text = "".join(blocks(page, "sh"))
    # The demos are run at their full size by their own tests.
    monkeypatch.setattr(demo, "SCAFFOLDS", SimulationSettings(assay="scaffold", scaffold=SCAFFOLDS))
    monkeypatch.setattr(demo, "SCREEN", demo.SCREEN.model_copy(update={"plates": 1, "shape": (160, 240)}))
    for name, ours in [*(FOR_STACKS.items() if "--assay scaffold" in text else ()), *STAND_INS.items()]:
        text = re.sub(name, ours, text)
    if "-o out" in text:
        shutil.rmtree("out")
    for program, *words in (shlex.split(line, comments=True) for line in text.splitlines()):
        assert program in ("platescreen", "python"), "begin the block with `# Needs ...`"
        if program == "python":
            done = subprocess.run(
                [sys.executable, ROOT / words[0], *words[1:]], capture_output=True, text=True
            )
            assert done.returncode == 0, done.stderr
        else:
            assert not app(words, standalone_mode=False), words
        if words[0] == "platemap":  # The user fills it in.
            shutil.copy("layout.csv", words[-1])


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
