from pathlib import Path

import pytest
import yaml
from pydantic import BaseModel

from screen import InputError
from screen.settings import Settings, load_settings

CONFIGS = Path(__file__).parents[1] / "configs"


def test_options_beat_the_file_and_paths_are_relative_to_it(tmp_path):
    config = tmp_path / "s.yaml"
    config.write_text(
        "diameter: 12\ntile: 300\nmodel: mine.safetensors\nmonolayer:\n  min_cells: 50\n  box_px: 9\n"
    )
    settings = load_settings(config, {"diameter": 9, "tile": None, "monolayer": {"box_px": 11}})
    assert (settings.diameter, settings.tile, settings.model) == (9, 300, tmp_path / "mine.safetensors")
    assert (settings.monolayer.min_cells, settings.monolayer.box_px) == (50, 11)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("diamter: 9", "no setting `diamter`. Did you mean `diameter`"),
        ("monolayer: {min_cell: 50}", "Did you mean `monolayer.min_cells`"),
        ("diameter: -1", "`diameter` cannot be -1"),
        ("diameter: .nan", "`diameter` cannot be nan"),
        ("- a list", "lines of `name: value`"),
        ("a: [", "not valid YAML"),
        ("model: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("cluster: {slurm: {cpu: {jobs: 1, partition: 'a; b'}}}", "`cluster.slurm.cpu.partition` cannot be"),
        ('cluster: {slurm: {cpu: {jobs: 1, directives: ["--qos=a\\necho"]}}}', "directives.0` cannot be"),
        ("cluster: {slurm: {}}", "Give it a `gpu` pool"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, text, message):
    (config := tmp_path / "s.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"(?s)s\.yaml: .*{message}"):
        load_settings(config, {})


@pytest.mark.parametrize(
    "config", sorted([*CONFIGS.glob("*.yaml"), CONFIGS.parent / "deploy/slurm.yaml"]), ids=lambda p: p.name
)
def test_the_shipped_settings_load(config):
    assert isinstance(load_settings(config, {}), Settings)


def test_the_example_shows_every_setting_at_its_default():
    def names(group):
        return {n: names(v) if isinstance(v, BaseModel) else None for n, v in group}

    def keys(values, group):
        return {n: keys(v, group[n]) if group.get(n) else None for n, v in values.items()}

    assert load_settings(CONFIGS / "example.yaml", {}) == Settings()
    assert keys(yaml.safe_load((CONFIGS / "example.yaml").read_text()), names(Settings())) == names(
        Settings()
    )
