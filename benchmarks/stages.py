"""Where a run's time went: as a table, as JSON and as a plot."""

import json

from matplotlib.figure import Figure

from screen.engine.folder import RunFolder
from screen.stopwatch import Stopwatch


def stage_seconds(out, images):
    """Return the workers' seconds an image in each stage of the run in `out`."""
    stages = Stopwatch()
    for receipt in RunFolder(out).receipts().values():
        stages.add(receipt.seconds)
    return {stage: seconds / images for stage, seconds in stages.seconds.items()}


def publish(figures, title, folder):
    """Print the stages of `figures`, and write `figures.json` and `stages.png` if there is a `folder`."""
    stages = figures["stages_s"]
    labels = [f"{1e3 * each:.1f} ms, {each / sum(stages.values()):.0%}" for each in stages.values()]
    print(title, *(f"  {stage:10}{label:>16}" for stage, label in zip(stages, labels, strict=True)), sep="\n")
    if not folder:
        return
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "figures.json").write_text(json.dumps(figures, indent=1))
    figure = Figure((8, 3.6), layout="constrained")
    axes = figure.add_subplot(xlabel="Workers' time for one image, ms", xmargin=0.25)
    axes.bar_label(axes.barh(list(stages), [1e3 * each for each in stages.values()]), labels, padding=4)
    axes.invert_yaxis()
    axes.set_title(title, fontsize="medium")
    figure.savefig(folder / "stages.png", dpi=120)
