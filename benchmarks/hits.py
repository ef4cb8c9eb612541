"""Full-size trials of the hit list, the classes and the report.

python benchmarks/hits.py null|hard|claim|scale
python benchmarks/hits.py published DATA

DATA holds `screens/kcviab`, `screens/idr0028` and `migration/mda231`; docs/statistics.md says whose they are.
"""

import argparse
import resource
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from published_screens import read_idr0028, read_kcviab
from synthetic_screens import NOISE, analyse_wells, duplicates_with_a_spoiled_control, library, tally

import screen
from screen.simulation.screen import simulate
from screen.simulation.settings import SimulationSettings

OFFLINE = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def trial(name, make, seeds):
    active, found, false = np.array([tally(make(seed)) for seed in seeds]).T
    line = f"{name}: {false.mean():.2f} false hits a screen"
    if active.any():
        share = np.mean(false / np.maximum(found + false, 1))
        line += f"; {found.sum() / active.sum():.1%} found; mean false share {share:.3f}"
    print(line, flush=True)


def null(arguments):
    """2,400 genes in duplicate, with artefacts, spoiled wells and shared noise."""
    seeds = range(10_000, 10_000 + (arguments.seeds or 200))
    trial("No effects", library, seeds)
    trial("4% shifted by 6 standard errors", lambda seed: library(seed, active=0.04), seeds)


def hard(arguments):
    """Designs that strain the method."""

    def closing(wells):
        return wells.assign(closure=wells["closure"].clip(upper=wells["closure"].quantile(0.75)))

    def slowing(wells):
        return wells.assign(closure=wells["closure"] - 2 * NOISE * wells["shift"].clip(lower=0))

    def skewed(wells):
        return wells.assign(closure=np.exp(0.3 * wells["closure"] / (NOISE * np.hypot(1, 0.7))))

    def half_full(errors, artefact):
        return lambda seed: slowing(
            library(seed, 80, active=0.5, errors=errors, shared=0.3, artefact=artefact)
        )

    designs = {
        "384 wells, 4% shifted": lambda seed: library(seed, shape=(16, 24), active=0.04),
        "80 genes, no effects": lambda seed: library(seed, 80),
        "80 genes, 10% shifted": lambda seed: library(seed, 80, active=0.1),
        "One well a gene, 4% shifted": lambda seed: library(seed, 480, 1, active=0.04),
        "The same, with no well spoiled": lambda seed: library(seed, 480, 1, active=0.04, spoiled=0),
        "One well a gene, no effects": lambda seed: library(seed, 480, 1),
        "Log-normal noise of 30%, no effects": lambda seed: skewed(library(seed, 480, artefact=1)),
        "One of two controls spoiled, no effects": duplicates_with_a_spoiled_control,
        "A quarter closed, no effects": lambda seed: closing(library(seed, 480, artefact=0.5)),
        "Half are hits of 12 errors": half_full(12, 1),
        "Half are hits of 6 errors": half_full(6, 0),
        "The same, with artefacts of 2": half_full(6, 2),
    }
    for name, make in designs.items():
        trial(name, make, range(20_000, 20_000 + (arguments.seeds or 40)))


def published(arguments):
    wells, authors = read_kcviab(arguments.data / "screens/kcviab")
    for name, settings in (("kcviab", {}), ("kcviab, position effects left in", {"position_effects": False})):
        hits = analyse_wells(wells, **settings).tables["hits"].set_index("perturbation").loc[authors.index]
        print(
            f"{name}: {hits['hit'][authors >= 3].mean():.1%} of the {(authors >= 3).sum()} wells scored 3 or "
            f"more are hits, and {hits['hit'].mean():.2%} of all {len(hits)}; "
            f"rank correlation {hits['score'].corr(-authors, method='spearman'):.3f}"
        )
    wells = read_idr0028(arguments.data / "screens/idr0028")
    print("idr0028", analyse_wells(wells, readout="n_cells").tables["validation"].to_string(), sep="\n")
    plate, out = arguments.data / "migration/mda231", arguments.scratch / "out"
    screen.run(plate / "manifest.csv", out)
    hits = screen.analyze(out, platemap=plate / "platemap.csv").hits
    print("mda231", hits[["perturbation", "score", "q_value", "verdict", "cell_ratio"]].to_string(), sep="\n")


def claim(arguments):
    """The simulator at its defaults, from images, with each plate's wells shuffled."""
    settings = SimulationSettings(plates=8, wells=96, layout="pilot", shuffle=True, seed=30_000)
    manifest, out = simulate(arguments.scratch / "in", settings), arguments.scratch / "out"
    screen.run(manifest, out)
    layout = pd.read_csv(manifest.with_name("platemap.csv"))
    validation = screen.analyze(out, platemap=manifest.with_name("platemap.csv")).tables["validation"]
    print(validation.query("classes == 'weak_adhesion / weak_protrusion'").T.to_string())
    # Each toxic well is made a perturbation of its own, so that it gets a verdict of its own.
    toxic = layout["perturbation"] == "toxic"
    layout.loc[toxic, "perturbation"] = "toxic " + layout["plate"] + layout["well"]
    layout.to_csv(singly := arguments.scratch / "singly.csv", index=False)
    hits = screen.analyze(out, platemap=singly).hits
    print(
        hits["verdict"][hits["perturbation"].str.startswith("toxic")].value_counts(dropna=False).to_string()
    )


def scale(arguments):
    """43,500 wells by 200 features, from a CSV file, with classes to learn."""
    from playwright.sync_api import sync_playwright

    wells = library(0, 20_064, shape=(16, 24), active=0.04)[:43_500]
    layout = wells[["plate", "well", "perturbation", "role"]]
    layout.assign(**{"class": wells["role"].where(wells["role"] != "sample")}).to_csv(
        platemap := arguments.scratch / "map.csv", index=False
    )
    features = np.random.default_rng(0).normal(size=(len(wells), 199)) + wells[["shift"]].to_numpy() / 10
    measured = wells[["plate", "well", "closure"]].join(pd.DataFrame(features).add_prefix("feature_"))
    measured.to_csv(table := arguments.scratch / "wells.csv", index=False, float_format="%.5g")
    began, cpu = time.perf_counter(), time.process_time()
    report = screen.analyze(table, arguments.scratch / "out", platemap=platemap).report
    print(
        f"Analysed and reported in {time.perf_counter() - began:.1f} s ({time.process_time() - cpu:.1f} s of "
        f"CPU), in {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB. "
        f"The report is {report.stat().st_size / 1e6:.1f} MB."
    )
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE).new_page()
        began = time.perf_counter()
        page.goto(report.as_uri())
        page.wait_for_selector("#hit-list tbody tr")
        print(f"It opens in {time.perf_counter() - began:.1f} s.")


if __name__ == "__main__":
    trials = {each.__name__: each for each in (null, hard, published, claim, scale)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("data", nargs="?", type=Path, default=Path("data"))
    parser.add_argument("--seeds", type=int, help="how many screens to simulate")
    parser.add_argument("--scratch", type=Path, help="an empty folder in which to keep what is written")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        given.scratch = (given.scratch or Path(temporary)).resolve()
        trials[given.trial](given)
