"""A scaffold assay's rows, and its images of labels, from its segmented stacks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from screen.engine.found import Found, Rows, by_time
from screen.plates.labels import SUFFIXES, write_labels
from screen.scaffold.settings import ScaffoldSettings
from screen.scaffold.shapes import measure_nuclei, without_fragments
from screen.scaffold.specimen import Stack, measure_specimen
from screen.segmentation.nuclei import label_type, painted_planes
from screen.storage import Location
from screen.tables.schemas import SCAFFOLD_TABLES, from_arrays, schema

VERSION = 1


@dataclass(frozen=True)
class ScaffoldRows:
    settings: ScaffoldSettings
    voxel_size: tuple[float, float, float]
    width: float
    labels: str

    @property
    def method(self) -> tuple:
        return self.settings.model_dump(), self.labels, VERSION

    def __call__(self, plate: str, wells: Mapping[str, Sequence[Found]], labels: Location) -> Rows:
        nuclei = [schema(SCAFFOLD_TABLES["nuclei"]).empty_table()]
        rows: dict[str, list[dict[str, Any]]] = {"wells": [], "depths": []}
        for well, images in wells.items():
            for time, shown, worst in by_time(images):
                place = {"plate": plate, "well": well, "time_h": float(time), "unit": "µm"}
                rows["wells"].append(place | {"status": worst.problem or "ok", "error": worst.error})
                if worst.problem:
                    continue
                stacks = [self._stack(found, labels) for found in shown]
                specimen = measure_specimen(stacks, self.voxel_size, self.settings)
                same = {name: pa.repeat(value, specimen.row["n_cells"]) for name, value in place.items()}
                nuclei.append(from_arrays(SCAFFOLD_TABLES["nuclei"], specimen.nuclei | same))
                rows["wells"][-1] |= specimen.row
                rows["depths"] += [place | slab for slab in specimen.depths]
        return Rows({"nuclei": pa.concat_tables(nuclei)}, rows)

    def _stack(self, found: Found, folder: Location) -> Stack:
        image, objects = found.image, found.nuclei or []
        nuclei = without_fragments(objects, self.voxel_size, self.settings.fragment_below * self.width)
        shape = (len(image.depths), *image.shape)
        path = folder / f"{image.well}_{image.time_h:.10g}h_{image.field}{SUFFIXES[self.labels]}"
        write_labels(painted_planes(nuclei, shape), shape, label_type(nuclei), self.voxel_size, path)
        measures = measure_nuclei(nuclei, shape, self.voxel_size)
        return Stack(image.field, shape, image.origin, measures, len(objects) - len(nuclei))
