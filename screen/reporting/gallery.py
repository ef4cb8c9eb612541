"""Which wells the report has pictures of: as many hits as there is room for, each beside a control."""

from dataclasses import dataclass, field

import pandas as pd

from screen.reporting.camera import Camera
from screen.reporting.monolayers import Monolayers

WELLS_A_HIT, FEW_WELLS = 4, 40
LARGE_SIDE, SMALL_SIDE = 1100, 760
MOST_BYTES = 24_000_000


@dataclass
class Gallery:
    pictures: dict[int, list[dict[str, str]]] = field(default_factory=dict)
    """By row of `scores`: a `caption` and a `source` for the first time and the last."""
    controls: dict[str, int] = field(default_factory=dict)
    """By plate: the row of the well that the others are shown beside."""
    notes: list[str] = field(default_factory=list)


def typical_controls(scores: pd.DataFrame) -> dict[str, int]:
    """Return each plate's most ordinary negative control or, without any, its most ordinary sample."""
    usable = scores[scores["set_aside"].isna()]
    negative = usable["role"] == "negative"
    usable = usable[
        negative | (~negative.groupby(usable["plate"]).transform("any") & (usable["role"] == "sample"))
    ]
    offsets = usable["normalised"] - usable.groupby("plate")["normalised"].transform("median")
    return {str(plate): int(row) for plate, row in offsets.abs().groupby(usable["plate"]).idxmin().items()}


def make_gallery(monolayers: Monolayers, scores: pd.DataFrame, hits: pd.DataFrame, most: int) -> Gallery:
    """`scores` has each well's row of `hits` as `entry`. A small experiment is pictured whole."""
    measured = scores[
        [place in monolayers.parts for place in zip(scores["plate"], scores["well"], strict=True)]
    ]
    gallery, camera = Gallery(controls=typical_controls(measured)), Camera(monolayers)
    if len(measured) > FEW_WELLS:
        measured = measured[measured["entry"].isin(hits.index[hits["verdict"].notna()])]
    # A hit's wells are taken from each of its plates in turn.
    turns = measured.assign(turn=measured.groupby(["entry", "plate"]).cumcount())
    chosen = turns.sort_values(["entry", "turn"], kind="stable").groupby("entry").head(WELLS_A_HIT)
    paired = [[gallery.controls.get(plate, row), row] for row, plate in chosen["plate"].items()]
    queue, size = list(dict.fromkeys(row for pair in paired for row in pair)), 0
    for row in queue:
        if len(gallery.pictures) >= most or size > MOST_BYTES:
            gallery.notes.append(
                f"Only the strongest hits have pictures: {len(gallery.pictures)} wells in all."
            )
            break
        place = scores.at[row, "plate"], scores.at[row, "well"]
        gallery.pictures[row] = list(
            camera.shoot(place, LARGE_SIDE if len(queue) <= FEW_WELLS else SMALL_SIDE)
        )
        size += sum(len(picture["source"]) for picture in gallery.pictures[row])
    gallery.notes += camera.notes
    return gallery
