from __future__ import annotations

import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from . import _core, _files
from ._records import EnvSpec

PathLike: TypeAlias = str | os.PathLike[str]
Keys: TypeAlias = Mapping[str, Any]
ConfigLike: TypeAlias = "Config | PathLike | Keys"
_Call: TypeAlias = tuple[str, ...]  # the name of a method of _core.Config, and its arguments


class Config:
    """The keys of docs/config.md. They are checked when the config is used.

    `source` is a file, the name of a shipped config, a nested dict, or a config to copy. `overrides` has dotted keys
    or nested dicts, which are merged in. Unpickling raises `ConfigError` if the config's file has changed.
    """

    def __init__(self, source: ConfigLike | None = None, overrides: Keys | None = None) -> None:
        if isinstance(source, Config):
            self._native: _core.Config = source._native
            self._calls: tuple[_Call, ...] = source._calls
            self._digests: _files.Digests = source._digests
        elif isinstance(source, str | os.PathLike):
            path = os.path.abspath(source) if os.path.isfile(source) else os.fspath(source)
            self._make("load", path, _files.digests([path]))
        elif source is None or isinstance(source, Mapping):
            self._make("parse", "{}", {})
            for key, value in (source or {}).items():
                self.set(key, value)
        else:
            raise TypeError(f"a config is a path, a name, a dict or a Config, not {type(source).__name__}")
        if not isinstance(overrides, Mapping | None):
            raise TypeError(f"overrides must be a dict such as {{'num_envs': 64}}, not {type(overrides).__name__}")
        for key, value in _leaves(overrides or {}):
            self.set(key, value)

    @staticmethod
    def parse(yaml: str) -> Config:
        return Config()._make("parse", yaml, {})

    @staticmethod
    def from_run(folder: PathLike) -> Config:
        """A run's config. Unless you set `mode` or `load`, each policy is frozen at the run's latest weights."""
        path = os.path.abspath(folder)
        return Config()._make("from_run", path, _files.digests([os.path.join(path, "config.yaml")]))

    def set(self, key: str, value: object) -> Config:
        """Replaces a key, by its dotted path, and returns this config. A string stays text; None is the default."""
        return self._call("with_key", _checked_key(key), _to_yaml(key, value))

    def trust_plugin(self) -> Config:
        """Allows loading a plug-in that came with a run's folder, which runs its code. Returns this config."""
        return self._call("with_trusted_plugin")

    def resolved(self) -> str:
        """Checks every key, and returns them all as YAML, the defaults included."""
        return self._native.resolved()

    def environment(self) -> EnvSpec:
        """The environment, as the `env` keys shape it."""
        return self._native.environment()

    @property
    def notes(self) -> tuple[str, ...]:
        """The keys of a config translated from WarpDrive's that have no effect here, or a different effect."""
        return tuple(self._native.notes())

    def _make(self, maker: str, argument: str, digests: _files.Digests) -> Config:
        self._native = getattr(_core.Config, maker)(argument)
        self._calls = ((maker, argument),)
        self._digests = digests
        return self

    def _call(self, method: str, *arguments: str) -> Config:
        self._native = getattr(self._native, method)(*arguments)
        self._calls += ((method, *arguments),)
        return self

    def __copy__(self) -> Config:
        return Config(self)

    def __deepcopy__(self, memo: object) -> Config:
        return Config(self)  # The native config never changes, so copies share it.

    def __getstate__(self) -> tuple[Sequence[_Call], _files.Digests]:
        return self._calls, self._digests

    def __setstate__(self, state: tuple[Sequence[_Call], _files.Digests]) -> None:
        ((maker, argument), *changes), digests = state
        _files.expect_unchanged(digests)
        self._make(maker, argument, digests)
        for change in changes:
            self._call(*change)


def _checked_key(key: object) -> str:
    if not isinstance(key, str):
        raise TypeError(f"a config's keys are strings, not {key!r}")
    return key


def _leaves(keys: Keys, prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in keys.items():
        path = prefix + _checked_key(key)
        if isinstance(value, Mapping) and not path.startswith("env."):  # there, a mapping is a range
            yield from _leaves(value, f"{path}.")
        else:
            yield path, value


def _to_yaml(key: str, value: object) -> str:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, float) and not math.isfinite(value):
        return str(value).replace("inf", ".inf").replace("nan", ".nan")
    if isinstance(value, str | int | float | None):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, Mapping):
        entries = (f"{_to_yaml(key, _checked_key(name))}: {_to_yaml(f'{key}.{name}', value[name])}" for name in value)
        return f"{{{', '.join(entries)}}}"
    if isinstance(value, Sequence) and not isinstance(value, bytes | bytearray):
        return f"[{', '.join(_to_yaml(key, item) for item in value)}]"
    raise TypeError(f"{key} takes numbers, strings, paths, lists and dicts, not {type(value).__name__}")
