"""Every setting, from defaults, a YAML file and options, checked once."""

import logging
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import BaseModel, Field, PositiveFloat, ValidationError

from screen.analysis.settings import AnalysisSettings
from screen.detection.recipe import Recipe
from screen.engine.settings import Computing
from screen.errors import InputError
from screen.monolayer.settings import MonolayerSettings
from screen.plates.settings import Controls
from screen.scaffold.settings import ScaffoldSettings
from screen.segmentation.recipe import SegmenterRecipe
from screen.simulation.settings import SimulationSettings
from screen.tiling import DEFAULT_TILE

log = logging.getLogger(__name__)
_PACKAGED = Path(__file__).with_name("configs")
CONFIGS = _PACKAGED if _PACKAGED.is_dir() else _PACKAGED.parents[1] / "configs"
"""A wheel has the named settings files in the package, and a checkout beside it."""


class Settings(Computing):
    assay: Literal["scratch", "scaffold"] | None = None
    """Needed only for plates with several z planes: `scratch` projects them, and `scaffold` segments them."""
    channel: str | None = Field(None, coerce_numbers_to_str=True)
    """The channel to find cells in. By default the only one, or the only one named as nuclear."""
    contrast: Literal["auto", "stain", "transmitted"] = "auto"
    """Whether the cells are stained. By default it is judged from a sample of the images."""
    pattern: str | None = None
    """A regular expression with named groups, for file names that are not recognised."""
    platemap: Path | None = None
    """What is in each well. With it, a run ends with hits."""
    model: Path | None = None
    """A model written by `train`. By default, the shipped one."""
    diameter: float | None = Field(None, ge=2, le=1000)
    """The typical width, in pixels, of what the stain shows. By default it is estimated."""
    pixel_size: float | None = Field(None, gt=0)
    """In µm. By default the plate's own, if it has one."""
    voxel_size: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None
    """Along z, y and x, in µm. By default the file's own."""
    labels: Literal["tiff", "zarr"] = "tiff"
    """The format of images of labels."""
    tile: int = Field(DEFAULT_TILE, ge=32)
    """The side, in source pixels, of the pieces that an image is cut into. Only a GAN's result changes."""
    precision: Literal["auto", "float32"] = "auto"
    """`auto` runs the network in float16 on a GPU, and in int8 on an x86 CPU."""
    columns: dict[str, str] = Field(default_factory=dict)
    """A table's own names for our columns, as in `well: well_position`."""
    controls: Controls = Controls()
    monolayer: MonolayerSettings = MonolayerSettings()
    scaffold: ScaffoldSettings = ScaffoldSettings()
    analysis: AnalysisSettings = AnalysisSettings()
    train: Recipe = Recipe()
    segmenter: SegmenterRecipe = SegmenterRecipe()
    simulate: SimulationSettings = SimulationSettings()

    @property
    def recorded(self) -> dict[str, Any]:
        """What a run's folder keeps of them."""
        return self.model_dump(
            mode="json", exclude={"train", "segmenter", "simulate", "cluster", "scheduler"}
        )

    def after(self, earlier: dict[str, Any]) -> Self:
        """Keep the pixel size that an earlier run was given, so that leaving it out changes no units."""
        for name in ("model", "diameter", "channel"):
            if earlier.get(name) and not getattr(self, name):
                log.warning("The last run had --%s %s, and this one has not.", name, earlier[name])
        if self.pixel_size or not (stated := earlier.get("pixel_size")):
            return self
        log.info("A pixel is %g µm, as this run was first told.", stated)
        voxel = earlier.get("voxel_size")
        return self.model_copy(update={"pixel_size": stated, "voxel_size": voxel and tuple(voxel)})


def load_settings(config: str | Path | None, options: dict[str, Any]) -> Settings:
    """Return the settings in `config`, a file or a shipped one's name, overridden by `options` not None."""
    named = {path.stem: path for path in CONFIGS.glob("*.yaml")}
    stored = _read_yaml(named.get(str(config)) or Path(config)) if config else {}
    if config:
        _validate(stored, f"{config}: ")
    settings = _validate(_merge(stored, options), "")
    if not settings.voxel_size:
        return settings
    if settings.pixel_size not in (None, settings.voxel_size[2]):
        raise InputError("--pixel-size and --voxel-size disagree. Give only one.")
    return settings.model_copy(update={"pixel_size": settings.voxel_size[2]})


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        stored = yaml.safe_load(path.read_bytes()) or {}
    except OSError as error:
        names = ", ".join(sorted(each.stem for each in CONFIGS.glob("*.yaml")))
        raise InputError(
            f"{path}: cannot read the settings ({error.strerror}). "
            f"Check --config: give a file, or one of {names}."
        ) from error
    except yaml.YAMLError as error:
        raise InputError(f"{path}: this is not valid YAML. Correct it: {error}") from error
    if not isinstance(stored, dict):
        raise InputError(f"{path}: settings are lines of `name: value`. See {CONFIGS / 'example.yaml'}.")
    for name in ("model", "platemap"):
        if isinstance(stored.get(name), str):
            stored[name] = path.parent / Path(stored[name]).expanduser()
    return {
        name: value
        for name, value in stored.items()
        if value is not None or name not in Settings.model_fields
    }


def _merge(stored: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    merged = dict(stored)
    for name, value in options.items():
        if isinstance(value, dict):
            merged[name] = _merge(stored.get(name) or {}, value)
        elif value is not None:
            merged[name] = value
    return merged


def _validate(values: dict[str, Any], source: str) -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise InputError(source + " ".join(map(_explain, error.errors()))) from error


def _explain(problem: Any) -> str:
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] != "extra_forbidden":
        why = problem["msg"].removeprefix("Value error, ")
        return f"The setting `{name}` cannot be {problem['input']!r}. {why}."
    close = get_close_matches(name, _names(Settings), n=1)
    return f"There is no setting `{name}`. " + (f"Did you mean `{close[0]}`?" if close else "Remove it.")


def _names(group: type[BaseModel]) -> list[str]:
    names = list(group.model_fields)
    for name, field in group.model_fields.items():
        if isinstance(field.default, BaseModel):
            names += [f"{name}.{inner}" for inner in _names(type(field.default))]
    return names
