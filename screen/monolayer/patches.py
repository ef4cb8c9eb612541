"""Join a frame's fields into patches: stretches of the well that were imaged without a break."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from screen.monolayer.frames import Field

SEAM_PX = 2.0
"""Fields this close abut: stage positions are rounded."""
SAME_CELL = 0.4
"""Two fields' centres within this many spacings, each the other's nearest, are one cell."""


@dataclass(frozen=True)
class Patch:
    fields: Sequence[Field]
    boxes: np.ndarray
    """(fields, 2, 2): the lower and upper y, x corners of each field, in the patch's coordinates."""
    kept: Sequence[np.ndarray]
    """For each field, the rows of its points that count, in their order."""
    points: np.ndarray
    """The kept points, in the well's pixels if positions are known, else in the one field's."""

    @property
    def placed(self) -> bool:
        return self.fields[0].origin is not None

    @property
    def area(self) -> float:
        """That of its fields, in px², with any overlap counted twice."""
        return float(np.prod(self.boxes[:, 1] - self.boxes[:, 0], axis=1).sum())

    @property
    def key(self) -> int:
        """Names the same patch at every time."""
        return self.fields[0].index


def join_fields(fields: Sequence[Field]) -> list[Patch]:
    """Fields that touch become one patch. Any other, or one of unknown position, stands alone."""
    fields = sorted(fields, key=lambda field: field.index)
    placed = [field for field in fields if field.origin is not None]
    groups = [[field] for field in fields if field.origin is None]
    if placed:
        touching = (_overlaps(_boxes(placed)) >= -SEAM_PX).all(axis=2)
        count, labels = connected_components(touching, directed=False)
        groups += [[placed[i] for i in np.flatnonzero(labels == label)] for label in range(count)]
    return [_join(group) for group in groups]


def _boxes(fields: Sequence[Field]) -> np.ndarray:
    lower = np.array([field.origin or (0, 0) for field in fields], float) - 0.5
    return np.stack([lower, lower + [field.shape for field in fields]], axis=1)


def _overlaps(boxes: np.ndarray) -> np.ndarray:
    """The height and width that each pair of boxes shares, negative where they stand apart."""
    lower, upper = boxes[:, 0], boxes[:, 1]
    return np.minimum(upper[:, None], upper) - np.maximum(lower[:, None], lower)


def _join(fields: Sequence[Field]) -> Patch:
    boxes = _boxes(fields)
    points = [np.asarray(field.points, float).reshape(-1, 2) + (field.origin or (0, 0)) for field in fields]
    keep = [_distinct(own) for own in points]
    for a, b in np.argwhere(np.triu((_overlaps(boxes) > 0).all(axis=2), 1)):
        drop_a, drop_b = _share_overlap(points[a], points[b], boxes[a], boxes[b])
        keep[a][drop_a] = keep[b][drop_b] = False
    kept = [np.flatnonzero(mask) for mask in keep]
    return Patch(fields, boxes, kept, np.concatenate([p[rows] for p, rows in zip(points, kept, strict=True)]))


def _distinct(points: np.ndarray) -> np.ndarray:
    """True for the first of each set of identical points."""
    keep = np.zeros(len(points), bool)
    # Comparing x alone is ten times faster, and settles it for most sub-pixel centres.
    if np.diff(np.sort(points[:, 1])).all():
        return ~keep
    keep[np.unique(points[:, 0] + 1j * points[:, 1], return_index=True)[1]] = True
    return keep


def _share_overlap(
    a: np.ndarray, b: np.ndarray, box_a: np.ndarray, box_b: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that each of two fields gives up: those in the overlap and nearer the other's centre.

    A cell seen by both is judged at its mean position, so that on the dividing line it is neither lost
    nor doubled.
    """
    rows_a, rows_b = _within(a, box_b), _within(b, box_a)
    at_a, at_b = a[rows_a], b[rows_b]
    if len(at_a) and len(at_b):
        spacing = np.sqrt(np.prod(box_a[1] - box_a[0]) / len(a))
        distance, partner = KDTree(at_b).query(at_a)
        mutual = KDTree(at_a).query(at_b)[1][partner] == np.arange(len(at_a))
        same = mutual & (distance < SAME_CELL * spacing)
        at_a[same] = at_b[partner[same]] = (at_a[same] + at_b[partner[same]]) / 2
    centre_a, centre_b = box_a.mean(axis=0), box_b.mean(axis=0)
    middle, towards_b = (centre_a + centre_b) / 2, centre_b - centre_a
    return rows_a[(at_a - middle) @ towards_b > 0], rows_b[(at_b - middle) @ towards_b <= 0]


def _within(points: np.ndarray, box: np.ndarray) -> np.ndarray:
    return np.flatnonzero(((points >= box[0]) & (points <= box[1])).all(axis=1))
