"""One bad video never stops a job, and never goes unmentioned."""

from collections.abc import Iterable, Iterator, Sequence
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

    @classmethod
    def of_team(cls, shares: Sequence["Skips"]) -> "Skips":
        """All processes' skips by name. The first one, which speaks, has named its own."""
        whole = cls(list(shares[0].files))
        whole.extend(each for share in shares[1:] for each in share.files)
        whole.files.sort(key=lambda each: each.file)
        return whole

    def add(self, file: str, reason: str) -> None:
        self.files.append(Skipped(file, reason))
        note(f"Skipped {file}: {reason}")

    def extend(self, others: Iterable[Skipped]) -> None:
        for each in others:
            self.add(each.file, each.reason)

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
