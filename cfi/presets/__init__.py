"""The presets, and the one way from a preset, a YAML file and overrides to checked settings."""

import re
import reprlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import TypeAdapter, ValidationError

from cfi.base.errors import CfiError, unknown
from cfi.base.files import StrPath, plain, write_text
from cfi.settings import Settings

_FOLDER = Path(__file__).parent
_MAX_ALIASES = 24  # nested, they grow exponentially
_TEXTS = ("backbone", "vae.pool", "data.sources", "data.exclude", "data.vaes", "slurm.logs")
# The first line of a preset is a comment that says what it is for.
PRESETS = {
    path.stem: path.read_text(encoding="utf-8").splitlines()[0].removeprefix("# ")
    for path in sorted(_FOLDER.glob("*.yaml"))
}


def load_settings(
    preset: str | None = None,
    overrides: Sequence[str] = (),
    config: StrPath | None = None,
    seed: int | None = None,
    device: str | None = None,
) -> Settings:
    """Each of these wins over the one before: preset, `config` file, overrides, seed and device."""
    preset = preset or "default"
    if preset not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    changes = _read_yaml(_FOLDER / f"{preset}.yaml")
    if config is not None:
        if not (own := _read_yaml(Path(config))):
            raise CfiError(f"{config} is empty. Add settings to it, or leave --config out.")
        changes |= own
    changes |= _parse(overrides)
    options = {"seed": seed, "device": device}
    changes |= {name: value for name, value in options.items() if value is not None}
    return _apply(Settings(), changes)


def override(settings: Settings, overrides: Sequence[str]) -> Settings:
    return _apply(settings, _parse(overrides))


def save_settings(settings: Settings, folder: Path, sections: Sequence[str] = ()) -> None:
    """Write `folder/config.yaml`, which `--config` reads. By default it holds every section."""
    values = plain(settings)
    if sections:
        values = {key: values[key] for key in ("seed", "precision", *sections)}
    text = yaml.safe_dump(values, sort_keys=False, allow_unicode=True, default_flow_style=None)
    home = re.escape(str(Path.home()))
    write_text(folder / "config.yaml", re.sub(rf"(?<![\w/]){home}(?=[/\\])", "~", text))


def flatten(values: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested settings as (dotted name, value). `grid.variants` is one value."""
    for key, value in values.items():
        name = f"{prefix}{key}"
        if isinstance(value, dict) and "." not in name:
            yield from flatten(value, f"{name}.")
        else:
            yield name, value


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        data = path.read_bytes()
        aliases = sum(isinstance(token, yaml.AliasToken) for token in yaml.scan(data))
        values = {} if aliases > _MAX_ALIASES else yaml.safe_load(data) or {}
    except OSError as error:
        raise CfiError(f"Cannot read {path}: {error.strerror}. Check --config.") from error
    except Exception as error:  # PyYAML lets ValueError, KeyError, RecursionError and more through
        raise CfiError(f"{path} is not valid YAML: {' '.join(str(error).split())}.") from error
    if aliases > _MAX_ALIASES:
        raise CfiError(f"{path} has over {_MAX_ALIASES} YAML aliases. Write the values out.")
    if not isinstance(values, dict):
        raise CfiError(f"{path} holds no settings. Write lines such as `backbone: clip`.")
    return {name.lower(): value for name, value in flatten(values)}


def _parse(overrides: Sequence[str]) -> dict[str, Any]:
    """Hydra's override grammar. Nothing is interpolated, so no value can read the environment."""
    changes: dict[str, Any] = {}
    for text in [overrides] if isinstance(overrides, str) else overrides:
        name, _, value = text.partition("=")
        if name in _TEXTS and value and not value.startswith(("[", "'", '"')) and "," not in value:
            # The grammar rejects `~/models` and `modèle`, and reads the name `1e3` as a number.
            changes[name] = value
            continue
        changes |= flatten(_parse_override(text))
    return changes


def _parse_override(text: str) -> dict[str, Any]:
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    try:
        parsed = OverridesParser.create().parse_override(text)
        if parsed.is_sweep_override() or parsed.is_delete():
            raise HydraException
    except HydraException:
        raise CfiError(
            f"Cannot read the setting {text!r}. Write name=value or name=[a,b], and put a "
            "value with unusual characters in quotes: \"name='value'\"."
        ) from None
    return {parsed.key_or_group: parsed.value()}


def _apply(settings: Settings, changes: dict[str, Any]) -> Settings:
    values = plain(settings)
    known = dict(flatten(values))
    for name, value in changes.items():
        if name not in known:
            inside = [key for key in known if key.startswith(f"{name}.")]
            if inside and value is None:  # a YAML section with every line commented out
                continue
            raise unknown("setting", name, inside or known, advice="See docs/settings.md.")
        section, _, key = name.rpartition(".")
        (values[section] if section else values)[key] = value
    try:
        return TypeAdapter(Settings).validate_python(values)
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"][:2]))
        value = changes.get(name)
        shown = reprlib.repr(value) if isinstance(value, list | dict) else value
        given = f"{name}={shown}" if name in changes else name
        reason = first["msg"].removeprefix("Value error, ")
        raise CfiError(f"Bad setting {given}: {reason[0].lower()}{reason[1:]}.") from None
