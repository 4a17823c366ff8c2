"""The audit of a dataset, which needs no detector."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from cfi.base.errors import VideoError
from cfi.base.parallel import decoding_workers, prefetch
from cfi.base.progress import progress
from cfi.base.skips import Skipped
from cfi.settings.evaluation import EvaluateSettings
from cfi.shards.datasets import Dataset, Entry
from cfi.shards.video import Sampling, fingerprint, read_window, repeated_share
from cfi.train.audit.duplicates import Clip, find_leaks, find_twins, leak_finding, twin_findings
from cfi.train.audit.facts import Facts, sample
from cfi.train.audit.results import Audit, Finding, failure_findings
from cfi.train.audit.shortcuts import find_shortcuts, profile_sources, shortcut_finding

# Repeats take a decoding of every frame, so only a run that is long enough to show their rhythm.
_REPEAT_FRAMES, _REPEAT_SECONDS = 16, 2.0


def audit_dataset(
    dataset: Dataset,
    *,
    training: Sequence[Clip] | None = None,
    most: int = EvaluateSettings().audit_videos,
    seed: int = 0,
    workers: int | None = None,
) -> Audit:
    """Look for shortcuts and duplicates in a seeded sample of at most `most` videos.

    `training` holds the clips of a run or a shard set, to find those that are in both.
    """
    examined, failures = examine(sample(dataset.entries, most, seed), {}, workers=workers)
    audit = assess(examined, examined, videos=len(dataset.entries), seed=seed)
    findings = [*failure_findings(failures, len(examined) + len(failures)), *audit.findings]
    leaks = None
    if training is not None:
        leaks = find_leaks({each.entry.name: [each.fingerprint] for each in examined}, training)
        findings.append(leak_finding(leaks, compared=len(examined)))
    return replace(audit, findings=findings, in_training=leaks, failures=failures)


def examine(
    entries: Sequence[Entry], known: Mapping[str, Facts], *, workers: int | None
) -> tuple[list[Facts], list[Skipped]]:
    """Read what is not yet `known` of each video."""

    def read(entry: Entry) -> Facts | Skipped:
        try:
            if (facts := known.get(entry.name)) is None:
                window = read_window(entry.path, Sampling())
                facts = Facts(entry, window.info, fingerprint(window.pixels))
            seconds = min(_REPEAT_SECONDS, _REPEAT_FRAMES / facts.info.fps)
            return replace(facts, repeated_share=repeated_share(entry.path, seconds))
        except VideoError as error:
            return Skipped(entry.name, str(error))

    results = []
    with progress("Auditing", len(entries)) as advance:
        for result in prefetch(read, entries, workers=decoding_workers(workers)):
            results.append(result)
            advance()
    return (
        [each for each in results if isinstance(each, Facts)],
        [each for each in results if isinstance(each, Skipped)],
    )


def assess(
    examined: Sequence[Facts], compared: Sequence[Facts], *, videos: int, seed: int
) -> Audit:
    """Shortcuts come from `examined`, and duplicates from `compared`, which may be more."""
    shortcuts = find_shortcuts(examined, seed=seed)
    across, within = find_twins(compared)
    findings = [shortcut_finding(shortcuts)]
    if len({each.entry.label for each in examined}) < 2:
        findings = [Finding("caution", "Shortcuts", "Not checked: that takes both classes.")]
    if compared:
        findings += twin_findings(across, within, compared=len(compared))
    sources = profile_sources(examined)
    return Audit(videos, len(examined), findings, shortcuts, sources, across, within, None, [])
