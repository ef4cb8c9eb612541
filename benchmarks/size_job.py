"""Time a few of your own plates on your own cluster, and project the whole screen from them.

    python benchmarks/size_job.py INPUT... --images 87000 -o sizing [--config F] [--scheduler ADDRESS]

INPUT and the settings are as for `platescreen run`. Give enough images to keep every worker busy for a
minute. The folder gets `figures.json`, `stages.png` and the run itself, so every worker must see it.
"""

import argparse
import logging
import time
from pathlib import Path

from stages import publish, stage_seconds

import screen


def size_job(options):
    out, began = options.out.resolve() / "run", time.perf_counter()
    result = screen.run(
        options.inputs, out, config=options.config, scheduler=options.scheduler, pattern=options.pattern
    )
    images, whole = result.images, time.perf_counter() - began
    stages, scale = stage_seconds(out, images), options.images / images
    written = sum(path.stat().st_size for path in out.rglob("*.parquet"))
    return {
        "images": images,
        "failed_wells": len(result.failures),
        "workers": {role: len(names) for role, names in result.workers.items()},
        "images_a_second": images / result.elapsed,
        "other_s": whole - result.elapsed,
        "stages_s": stages,
        "projected": {
            "images": options.images,
            "minutes": scale * result.elapsed / 60,
            "worker_hours": options.images * sum(stages.values()) / 3600,
            "tables_gb": scale * written / 1e9,
        },
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("inputs", nargs="+", metavar="INPUT")
    parser.add_argument("--images", type=int, required=True, help="how many the whole screen has")
    parser.add_argument("-o", "--out", type=Path, required=True, help="a new folder")
    parser.add_argument("--config", metavar="F")
    parser.add_argument("--pattern", metavar="REGEX")
    parser.add_argument("--scheduler", metavar="ADDRESS")
    options = parser.parse_args()
    if options.out.exists():
        parser.error(f"{options.out} exists, and finished work cannot be timed. Give a new folder.")
    logging.getLogger("screen").addHandler(logging.StreamHandler())
    logging.getLogger("screen").setLevel(logging.INFO)
    try:
        figures = size_job(options)
    except (screen.InputError, screen.RunError) as error:
        parser.error(str(error))
    publish(
        figures, f"{figures['images']:,} images, at {figures['images_a_second']:.1f} a second", options.out
    )
    print(
        f"Import, start-up and analysis took {figures['other_s']:.0f} s more, and are not projected.",
        "{images:,} such images would take {minutes:.1f} minutes on these workers, keep them busy for "
        "{worker_hours:.2f} hours in all, and give {tables_gb:.1f} GB of tables.".format(
            **figures["projected"]
        ),
        sep="\n",
    )
    if figures["images"] < 30 * figures["images_a_second"]:
        print("The work took under 30 s, so waiting for workers inflates the projection. Give more images.")


if __name__ == "__main__":
    main()
