"""Reads each setting from its flag, or else its SHOTSIFT_* variable, or else a TOML file."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import platformdirs

from shotsift.config.converters import choice, path, paths
from shotsift.config.groups import (
    ClientSettings,
    KafkaSettings,
    PipelineSettings,
    SearchSettings,
    ServerSettings,
    setting,
)
from shotsift.core.errors import BadInputError
from shotsift.core.textfile import read_text

# A preset changes the defaults. A setting that is given explicitly still wins.
PRESETS: dict[str, dict[str, Any]] = {
    "waseda2016": {
        "all_frames": True,
        "banks": ("classifiers", "trained"),
        "drop_unmatched": True,
        "weights": "coco",
    }
}


@dataclass(frozen=True)
class Settings(PipelineSettings, SearchSettings, KafkaSettings, ClientSettings, ServerSettings):
    """Joins every group, for the commands and the wiring."""

    preset: str = setting("", choice(*PRESETS), "NAME", "waseda2016: the paper's way throughout")


CHANNELS_KEY = "channels"
_SECRET = {"token", "webhook", "redis", "bucket", "kafka", "allow_hosts", "channel_list"}
FIELDS = {field.name: field for field in fields(Settings)}


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def config_file(flags: Mapping[str, Any], environment: Mapping[str, str]) -> Path | None:
    if named := flags.get("config") or environment.get("SHOTSIFT_CONFIG"):
        return Path(os.path.expanduser(named))  # noqa: PTH111 (which raises for an unknown user)
    usual = platformdirs.user_config_path("shotsift") / "shotsift.toml"
    return usual if usual.is_file() else None


def load_settings(flags: Mapping[str, Any], environment: Mapping[str, str]) -> Settings:
    """`flags["config"]` may name the TOML file. Flags that are not settings are ignored."""
    file = config_file(flags, environment)
    values = _from_file(file) if file else {}
    for name in FIELDS:
        variable = f"SHOTSIFT_{name.upper()}"
        if name in flags:
            values[name] = _convert(name, flags[name], flag(name))
        elif environment.get(variable):
            values[name] = _convert(name, environment[variable], variable)
    return Settings(**PRESETS.get(values.get("preset", ""), {}) | values)


def read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(file))
    except tomllib.TOMLDecodeError as error:
        raise BadInputError(f"{file}: {error}") from error


def _from_file(file: Path) -> dict[str, Any]:
    values: dict[str, Any] = {}
    table = read_toml(file)
    table.pop(CHANNELS_KEY, None)
    for key, value in table.items():
        name = key.lower().replace("-", "_")
        if name not in FIELDS:
            likely = difflib.get_close_matches(name, FIELDS, 1)
            hint = f"did you mean {likely[0]}?" if likely else f"there are {', '.join(FIELDS)}"
            raise BadInputError(f"{file}: there is no setting {key!r}; {hint}")
        if name == "allow_folders":
            values[name] = _folders(value, file)
            continue
        if name in ("banks", "host_names", "extract", "allow_hosts") and isinstance(value, list):
            value = ",".join(map(str, value))
        elif name in ("keep_channel_days", "channel_languages") and isinstance(value, dict):
            value = ",".join(f"{channel}={own}" for channel, own in value.items())
        elif isinstance(value, list | dict):
            raise BadInputError(f"{file}: {key} takes one value")
        converted = _convert(name, value, f"{file}: {key}")
        values[name] = file.parent / converted if isinstance(converted, Path) else converted
    return values


def _folders(value: object, file: Path) -> tuple[Path, ...]:
    """In a list, a folder's name may have a comma."""
    listed: list[Any] = value if isinstance(value, list) else [value]
    try:
        if not all(isinstance(name, str) for name in listed):
            raise ValueError
        found = [path(name.strip()) for name in listed] if listed is value else paths(str(value))
    except ValueError:
        raise BadInputError(f"{file}: allow_folders must be paths, not {value!r}") from None
    return tuple(file.parent / folder for folder in found)


def _convert(name: str, value: object, origin: str) -> object:
    try:
        return FIELDS[name].metadata["convert"](str(value).strip())
    except ValueError as error:
        shown = "" if name in _SECRET else f", not {value!r}"
        raise BadInputError(f"{origin} must be {error}{shown}") from None
