"""Captions as the conditioned models read them: FLAN-T5's tokens of cleaned, lower-case text."""

import html
import re
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import nn

from cfi.base.errors import CfiError
from cfi.models.autoencoders.videovaeplus.attention import Text
from cfi.models.checkpoints import check_keys, quiet
from cfi.models.weights import Snapshot, snapshot

TEXT_ENCODER = "google/flan-t5-large"
_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
_MAX_TOKENS = 100
_PLAIN = str.maketrans("‘’“”–—", "''\"\"--")
_NOT_PROSE = re.compile(r"https?://\S+|www\.\S+|<[^<>]*>|@\w+|\.{2,}|[][(){}|/*#&@~]")


def find_text_encoder() -> Snapshot:
    return snapshot(TEXT_ENCODER, files=_FILES)


def clean(caption: str) -> str:
    """Lower case and plain punctuation, without links, tags, handles or brackets."""
    return " ".join(_NOT_PROSE.sub(" ", html.unescape(caption).lower().translate(_PLAIN)).split())


class CaptionEncoder(nn.Module):
    def __init__(self, folder: Path, dtype: torch.dtype) -> None:
        import transformers

        super().__init__()
        try:
            with quiet(transformers.logging):
                self.tokenizer = transformers.AutoTokenizer.from_pretrained(
                    folder, trust_remote_code=False
                )
                self.model, report = transformers.T5EncoderModel.from_pretrained(
                    folder, dtype=dtype, ignore_mismatched_sizes=True, output_loading_info=True
                )
        except (OSError, ValueError) as error:
            raise CfiError(f"{folder} does not load as {TEXT_ENCODER}. Fetch it again.") from error
        check_keys(
            folder,
            missing=report["missing_keys"],
            unexpected=set(report["unexpected_keys"]) - {"lm_head.weight"},  # the decoder's
            misshapen=[key for key, *_ in report["mismatched_keys"]],
        )

    def forward(self, captions: Sequence[str]) -> Text:
        batch = self.tokenizer(
            [clean(caption) for caption in captions],
            max_length=_MAX_TOKENS,
            padding="max_length",
            truncation=True,
            return_tensors="pt",
        ).to(self.model.device)
        output = self.model(input_ids=batch.input_ids, attention_mask=batch.attention_mask)
        return Text(output.last_hidden_state, batch.attention_mask.bool())
