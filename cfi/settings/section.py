"""What every group of settings is made of."""

from typing import Annotated, Any, TypeVar, cast, dataclass_transform

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field
from pydantic.dataclasses import dataclass

T = TypeVar("T")

Count = Annotated[int, Field(ge=1)]
Natural = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Fraction = Annotated[float, Field(gt=0, le=1)]
Rate = Annotated[float, Field(gt=0, lt=1)]


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value,)


def _paired(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value, value)


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("give the lower bound first")
    return bounds


# One value stands for a list of one, or for a range of no width.
Several = Annotated[tuple[T, ...], BeforeValidator(_listed)]
Range = Annotated[tuple[T, T], BeforeValidator(_paired), AfterValidator(_ordered)]


@dataclass_transform(frozen_default=True, kw_only_default=True)
def section(cls: type[T]) -> type[T]:
    """A frozen dataclass that checks its values when it is made."""
    config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
    return cast(type[T], dataclass(cls, frozen=True, kw_only=True, config=config))
