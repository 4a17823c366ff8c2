"""One bad video never stops a job, and never goes unmentioned."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from cfi.base.errors import CfiError, VideoError
from cfi.base.progress import note


@dataclass(frozen=True)
class Skipped:
    file: str
    reason: str


@dataclass
class Skips:
    files: list[Skipped] = field(default_factory=list)

    def add(self, file: str, reason: str) -> None:
        self.files.append(Skipped(file, reason))
        note(f"Skipped {file}: {reason}")

    @contextmanager
    def catching(self, file: str) -> Iterator[None]:
        try:
            yield
        except VideoError as error:
            self.add(file, str(error))

    def check(self, total: int) -> None:
        """A job whose videos mostly failed has failed."""
        if 2 * len(self.files) > total:
            first = self.files[0]
            raise CfiError(
                f"{len(self.files)} of {total} videos could not be used, such as {first.file}: "
                f"{first.reason}. Repair or remove them."
            )
