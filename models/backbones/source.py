"""A backbone's published files, fetched as they are needed and all from one commit."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from cfi.base.errors import CfiError
from cfi.models.weights import snapshot

Config = dict[str, Any]
INDEX = "model.safetensors.index.json"
_PROCESSORS = ("preprocessor_config.json", "video_preprocessor_config.json")


@dataclass
class Source:
    repo: str  # a hub id or a folder
    revision: str | None = None

    def fetch(self, *files: str) -> Path:
        """The model's folder, with those of `files` (globs) that the model has."""
        found = snapshot(self.repo, files=files, revision=self.revision)
        self.revision = found.revision
        return found.folder

    def file(self, name: str) -> Path:
        if not (path := self.fetch(name) / name).is_file():
            raise CfiError(f"{self.repo} has no {name}. Give a complete copy of the model.")
        return path

    @cached_property
    def config(self) -> Config:
        if not (config := self.json("config.json")):
            raise CfiError(
                f"{self.repo} has no config.json. Give a model in the format of transformers."
            )
        return config

    @property
    def processor(self) -> Config:
        """The settings of the model's image or video processor; empty if it came without one."""
        return next(filter(None, map(self.json, _PROCESSORS)), {})

    def json(self, name: str) -> Config:
        """One of the small files that describe the model; empty if it is absent."""
        if not (path := self._descriptions / name).is_file():
            return {}
        try:
            return dict(json.loads(path.read_bytes()))
        except (ValueError, TypeError) as error:
            raise CfiError(f"{path} is damaged ({error}). Fetch it again.") from error

    @cached_property
    def _descriptions(self) -> Path:
        return self.fetch("config.json", INDEX, *_PROCESSORS)
