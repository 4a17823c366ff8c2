"""One window of one video: a record, and named views of it."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field, FiniteFloat, TypeAdapter, ValidationError
from torch import Tensor

from cfi.base.errors import CfiError
from cfi.shards.store.members import check_size
from cfi.shards.store.strips import decode_strip, encode_strip

Role = Literal["real", "generated", "counterfactual", "reconstruction"]
ORIGINAL = "original"  # the view that shows the window as it was decoded
NATIVE = "native"  # its centre at the video's own scale


@dataclass(frozen=True, kw_only=True)
class View:
    role: Role
    shape: tuple[int, int, int, int]
    crop: str
    made_from: str | None = None  # another view's name
    vae: str | None = None
    high_fraction: FiniteFloat | None = None
    blend: FiniteFloat | None = None
    codec_steps: tuple[str, ...] = ()
    seed: int | None = None


@dataclass(frozen=True, kw_only=True)
class Record:
    video: str  # identifies the source file by its name, label, source and content
    window: int
    file: str
    label: Literal[0, 1]
    source: str
    group: str
    caption: str
    width: int
    height: int
    fps: FiniteFloat
    duration: FiniteFloat
    codec: str
    bit_rate: int | None
    times: tuple[FiniteFloat, ...]
    fingerprint: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
    views: dict[str, View]

    @property
    def key(self) -> str:
        """Free of dots, at which WebDataset would cut it."""
        return f"{self.video}-{self.window:04d}"


_RECORD = TypeAdapter(Record)


@dataclass(frozen=True)
class Sample:
    record: Record
    strips: dict[str, bytes]  # by view; decoded only on demand

    def add(self, name: str, view: View, pixels: Tensor) -> None:
        """The one route by which pixels reach a shard, whatever their role."""
        self.record.views[name] = view
        self.strips[name] = encode_strip(pixels)

    def pixels(self, name: str = ORIGINAL) -> Tensor:
        try:
            return decode_strip(self.strips[name], self.record.views[name].shape)
        except ValueError as error:
            raise CfiError(
                f"The stored {name} clip of {self.record.file} is damaged ({error}). "
                "Generate the shards again."
            ) from error

    def to_members(self) -> dict[str, Any]:
        strips = {f"{name}.webp": data for name, data in self.strips.items()}
        members, held = {"json": _RECORD.dump_json(self.record), **strips}, 0
        for field, data in members.items():
            try:
                check_size(field, len(data), held)
            except ValueError as error:
                raise CfiError(
                    f"{self.record.file} cannot be stored: {error}. Shorten its caption, or lower "
                    "shards.counterfactuals."
                ) from None
            held += len(data)
        return {"__key__": self.record.key, **members}

    @classmethod
    def from_members(cls, members: dict[str, bytes]) -> "Sample":
        """Only the fields that the record names are used: nothing in a shard is ever unpickled."""
        try:
            record = _RECORD.validate_json(members["json"])
            sample = cls(record, {name: members[f"{name}.webp"] for name in record.views})
            role = record.views[ORIGINAL].role
        except (KeyError, ValidationError) as error:
            raise ValueError("a record is damaged, or a part of its sample is missing") from error
        if role != ("generated" if record.label else "real"):
            raise ValueError("a record's label and role disagree")
        fused = (view for view in record.views.values() if view.role == "counterfactual")
        if any(None in (view.vae, view.high_fraction, view.blend) for view in fused):
            raise ValueError("a counterfactual does not say how it was made")
        return sample
