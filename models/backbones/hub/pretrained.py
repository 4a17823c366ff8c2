"""Loading a transformers checkpoint strictly, quietly and in float32."""

import pickle
import re
from typing import Any, ClassVar

import torch
from huggingface_hub.errors import StrictDataclassError
from safetensors import SafetensorError
from torch import Tensor, nn

from cfi.base.errors import CfiError
from cfi.models.backbones.attention import attend
from cfi.models.backbones.base import Transformer
from cfi.models.backbones.inputs import Normalisation
from cfi.models.backbones.source import Config, Source
from cfi.models.checkpoints import check_keys, quiet

# With these a config could make transformers fetch kernels or import other packages.
_UNSAFE_SETTING = re.compile(r".*_implementation.*|quantization_config|auto_map")
_ATTENTION = "cfi_unmasked"


class HubBackbone(Transformer):
    unused_keys: ClassVar[str] = r"classifier\."  # heads that a checkpoint may carry
    attention: ClassVar[str] = _ATTENTION
    default_processing: ClassVar[Config] = {}  # the defaults of the model's processor class

    def read_normalisation(self, source: Source) -> Normalisation:
        """The processor's rescaling, offset and normalisation, folded into one mean and std."""
        settings = self.default_processing | source.processor
        usual = self.usual_normalisation
        mean = torch.tensor(settings.get("image_mean") or usual.mean, dtype=torch.float64)
        std = torch.tensor(settings.get("image_std") or usual.std, dtype=torch.float64)
        if not settings.get("do_normalize", True):
            mean, std = torch.zeros_like(mean), torch.ones_like(std)
        span = 255 * settings.get("rescale_factor", 1 / 255)
        mean = mean + bool(settings.get("offset"))
        return Normalisation(*(tuple((x / span).expand(3).tolist()) for x in (mean, std)))

    def load(
        self,
        source: Source,
        model_class: Any,
        config: Config,
        state: dict[str, Tensor] | None = None,
        **options: Any,
    ) -> Any:
        """A `model_class` with the weights of `source`, or with `state` if that is given."""
        from transformers import AttentionInterface, logging

        AttentionInterface.register(_ATTENTION, _attention)
        folder = None
        if state is None:
            folder = source.fetch("model*.safetensors")
            if not any(folder.glob("model*.safetensors")):
                folder = source.fetch("pytorch_model*.bin", "pytorch_model.bin.index.json")
        try:
            with quiet(logging):
                model, found = model_class.from_pretrained(
                    folder,
                    config=model_class.config_class.from_dict(_harmless(config)),
                    state_dict=state,
                    dtype=torch.float32,
                    attn_implementation=self.attention,
                    weights_only=True,
                    ignore_mismatched_sizes=True,  # reported below
                    output_loading_info=True,
                    **options,
                )
        except (StrictDataclassError, ValueError) as error:
            cause = " ".join(str(error).split())
            raise CfiError(f"{source.repo} does not load ({cause}). Check its files.") from error
        except (OSError, RuntimeError, EOFError, SafetensorError, pickle.UnpicklingError) as error:
            raise CfiError(
                f"The weights in {source.repo} are absent, damaged or more than plain tensors "
                f"({type(error).__name__}). Fetch them again."
            ) from error
        check_keys(
            source.repo,
            missing=found["missing_keys"],
            unexpected=[k for k in found["unexpected_keys"] if not re.match(self.unused_keys, k)],
            misshapen=[key for key, *_ in found["mismatched_keys"]],
        )
        return model


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    scaling: float,
    dropout: float = 0.0,
    **_: Any,
) -> tuple[Tensor, None]:
    return attend(query, key, value, scale=scaling, dropout=dropout), None


def _harmless(config: Config) -> Config:
    return {
        key: _harmless(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if not _UNSAFE_SETTING.fullmatch(key)
    }
