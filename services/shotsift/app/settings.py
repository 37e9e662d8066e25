"""Every setting, each a flag, a SHOTSIFT_* variable and a key of a TOML file, in that order."""

import difflib
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

import platformdirs

from shotsift.core.errors import BadInputError
from shotsift.core.limits import DEFAULT_PORT, DEFAULT_RESULTS, FUSIONS, MAX_RESULTS, WEIGHTS
from shotsift.core.textfile import read_text

T = TypeVar("T")
N = TypeVar("N", bound=float)


def _number(kind: Callable[[str], N], low: float, high: float) -> Callable[[str], N]:
    def convert(text: str) -> N:
        try:
            if low <= (number := kind(text)) <= high:
                return number
        except ValueError:
            pass
        raise ValueError(f"a {'whole ' if kind is int else ''}number from {low:,} to {high:,}")

    return convert


def _choice(*names: str) -> Callable[[str], str]:
    def convert(text: str) -> str:
        if text.lower() not in names:
            raise ValueError(f"one of {', '.join(names)}")
        return text.lower()

    return convert


def switch(text: str) -> bool:
    yes, no = ("true", "yes", "on", "1"), ("false", "no", "off", "0")
    return _choice(*yes, *no)(text) in yes


def _path(text: str) -> Path:
    try:
        if text:
            return Path(text).expanduser()
    except RuntimeError:
        pass
    raise ValueError("a path")


def _setting(default: T, convert: Callable[[str], T], metavar: str, text: str) -> T:
    return field(default=default, metadata={"convert": convert, "metavar": metavar, "help": text})


@dataclass(frozen=True)
class Settings:
    data: Path = _setting(
        platformdirs.user_data_path("shotsift"), _path, "FOLDER", "the folder of the index"
    )
    threads: int = _setting(0, _number(int, 0, 4096), "N", "the most cores to use; 0 means all")
    model_dir: Path | None = _setting(
        None, _path, "FOLDER", "a copy of the model, to use in place of the download"
    )
    device: str = _setting(
        "auto", _choice("auto", "cpu", "cuda"), "NAME", "auto, cpu or cuda: where frames are scored"
    )
    precision: str = _setting(
        "auto",
        _choice("auto", "fp32", "fp16", "bf16", "int8"),
        "NAME",
        "auto, fp32, fp16, bf16 or int8",
    )
    all_frames: bool = _setting(
        False, switch, "", "score all 10 frames of a shot, even those that look alike"
    )
    max_shot_seconds: float = _setting(
        30.0, _number(float, 1, 86_400), "SECONDS", "split a longer shot"
    )
    fusion: str = _setting(
        FUSIONS[0], _choice(*FUSIONS), "NAME", f"what `and` computes: {', '.join(FUSIONS)}"
    )
    weights: str = _setting(
        WEIGHTS[0], _choice(*WEIGHTS), "NAME", "index or coco: where a keyword's rarity is counted"
    )
    limit: int = _setting(
        DEFAULT_RESULTS, _number(int, 1, MAX_RESULTS), "N", f"how many shots, up to {MAX_RESULTS:,}"
    )
    server: str = _setting("", str, "HOST:PORT", "ask this server instead of reading the index")
    timeout: float = _setting(
        60.0, _number(float, 0.001, 86_400), "SECONDS", "how long to wait for the server"
    )
    grpc_port: int = _setting(
        DEFAULT_PORT, _number(int, 0, 65_535), "PORT", "the port to listen on; 0 takes a free one"
    )


FIELDS = {setting.name: setting for setting in fields(Settings)}


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def load_settings(flags: Mapping[str, Any], environment: Mapping[str, str]) -> Settings:
    """`flags` may name the TOML file as "config". Its keys that are not settings are ignored."""
    named = flags.get("config") or environment.get("SHOTSIFT_CONFIG")
    path = _path(named) if named else platformdirs.user_config_path("shotsift") / "shotsift.toml"
    values = _from_file(path) if named or path.is_file() else {}
    for name in FIELDS:
        variable = f"SHOTSIFT_{name.upper()}"
        if name in flags:
            values[name] = _convert(name, flags[name], flag(name))
        elif environment.get(variable):
            values[name] = _convert(name, environment[variable], variable)
    return Settings(**values)


def _from_file(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise BadInputError(f"{path}: {error}") from error
    values = {}
    for key, value in table.items():
        name = key.lower().replace("-", "_")
        if name not in FIELDS:
            likely = difflib.get_close_matches(name, FIELDS, 1)
            hint = f"did you mean {likely[0]}?" if likely else f"there are {', '.join(FIELDS)}"
            raise BadInputError(f"{path}: there is no setting {key!r}; {hint}")
        if isinstance(value, list | dict):
            raise BadInputError(f"{path}: {key} takes one value")
        converted = _convert(name, value, f"{path}: {key}")
        values[name] = path.parent / converted if isinstance(converted, Path) else converted
    return values


def _convert(name: str, value: object, origin: str) -> object:
    try:
        return FIELDS[name].metadata["convert"](str(value).strip())
    except ValueError as error:
        raise BadInputError(f"{origin} must be {error}, not {value!r}") from error
