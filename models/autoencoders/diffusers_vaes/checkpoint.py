"""Finding a diffusers autoencoder in a hub repository or a folder, and loading it strictly."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import torch

from cfi.base.errors import CfiError
from cfi.models.autoencoders.base import Autoencoder
from cfi.models.autoencoders.diffusers_vaes.adapters import CLASSES
from cfi.models.autoencoders.files import files_revision
from cfi.models.checkpoints import check_keys, quiet
from cfi.models.weights import snapshot

_SUBFOLDERS = ("vae/", "diffusers/", "")
_STEM = "diffusion_pytorch_model"
# By variant, best first. Only the first that a repository has is downloaded.
_FORMATS = (
    (None, (".safetensors", ".safetensors.index.json", "-?????-of-?????.safetensors")),
    ("fp16", (".fp16.safetensors",)),
    (None, (".bin",)),  # diffusers reads these with weights_only
)


@dataclass(frozen=True)
class DiffusersCheckpoint:
    class_name: str
    files: list[Path]
    variant: str | None
    revision: str | None

    def provenance(self) -> dict[str, str | None]:
        return {
            "class": self.class_name,
            "revision": self.revision or files_revision(self.files),
            "tiling": CLASSES[self.class_name].adapter.tiling,
        }

    def load(self, device: torch.device, dtype: torch.dtype) -> Autoencoder:
        import diffusers

        folder, kind = self.files[0].parent, CLASSES[self.class_name]
        if device.type in kind.float32_on:
            dtype = torch.float32
        default_dtype = torch.get_default_dtype()
        try:
            with quiet(diffusers.utils.logging):
                network, report = getattr(diffusers, self.class_name).from_pretrained(
                    folder,
                    dtype=dtype,  # not `.to(dtype)`, which overrides layers pinned to float32
                    variant=self.variant,
                    use_safetensors=self.files[0].suffix != ".bin",
                    ignore_mismatched_sizes=True,  # reported below
                    output_loading_info=True,
                )
        except (OSError, ValueError, TypeError, LookupError, ImportError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise CfiError(
                f"{folder} does not load as {self.class_name} ({cause}). Fetch it again."
            ) from error
        finally:
            torch.set_default_dtype(default_dtype)  # a failed load leaves it changed
        check_keys(
            folder,
            missing=report["missing_keys"],
            unexpected=report["unexpected_keys"],
            misshapen=[key for key, *_ in report["mismatched_keys"]],
        )
        return kind.adapter(network, kind.rule(network), dtype)


def find_checkpoint(
    repo: str, class_name: str | None = None, revision: str | None = None
) -> DiffusersCheckpoint:
    """Fetch the autoencoder of `repo`, and nothing else of a pipeline."""
    if os.path.isfile(os.path.expanduser(repo)):  # noqa: PTH111, PTH113 (Path raises on odd names)
        raise CfiError(f"{repo} is a file. Give the folder that holds it and its config.json.")
    found = snapshot(repo, files=[f"{p}config.json" for p in _SUBFOLDERS], revision=revision)
    prefix = next((p for p in _SUBFOLDERS if (found.folder / p / "config.json").is_file()), None)
    if prefix is None:
        raise CfiError(
            f"{repo} has neither config.json nor vae/config.json. Give an autoencoder or a "
            "pipeline in the diffusers format."
        )
    class_name = class_name or _supported_class(found.folder / prefix / "config.json", repo)

    for variant, endings in _FORMATS:
        patterns = [f"{prefix}{_STEM}{ending}" for ending in endings]
        folder = snapshot(repo, files=patterns, revision=found.revision).folder
        if files := sorted(path for pattern in patterns for path in folder.glob(pattern)):
            return DiffusersCheckpoint(class_name, files, variant, found.revision)
    raise CfiError(f"{repo} has no {prefix}{_STEM}.safetensors. Fetch it again, with its weights.")


def _supported_class(config: Path, repo: str) -> str:
    try:
        name = str(json.loads(config.read_bytes())["_class_name"])
    except (ValueError, KeyError, TypeError) as error:
        raise CfiError(
            f"The config.json of {repo} names no diffusers class. Give an autoencoder or a "
            "pipeline in the diffusers format."
        ) from error
    if name not in CLASSES:
        raise CfiError(
            f"{repo} holds the class {name}, which is not supported. Use one of: "
            f"{', '.join(CLASSES)}."
        )
    return name
