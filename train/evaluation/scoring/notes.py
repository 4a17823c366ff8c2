"""What the audit and the analyses keep from scoring, so that they need not decode again."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from cfi.shards.datasets import Entry
from cfi.shards.video import Window, fingerprint
from cfi.train.audit.facts import Facts
from cfi.train.evaluation.analyses import Observation, as_array, velocity_of

if TYPE_CHECKING:
    from cfi.train.runs import WindowScore


@dataclass
class Notes:
    """Of one detector, by the name of the video."""

    facts: dict[str, Facts] = field(default_factory=dict)
    fingerprints: dict[str, list[str]] = field(default_factory=dict)
    observations: dict[str, Observation] = field(default_factory=dict)

    def add(self, entry: Entry, window: Window, result: "WindowScore", *, observe: bool) -> None:
        prints = self.fingerprints.setdefault(entry.name, [])
        prints.append(fingerprint(window.pixels))
        if len(prints) == 1:
            self.facts[entry.name] = Facts(entry, window.info, prints[0])
            if observe:
                self.observations[entry.name] = _observe(entry, result)

    def forget(self, name: str) -> None:
        """For a video that failed part of the way through."""
        for kept in (self.facts, self.fingerprints, self.observations):
            kept.pop(name, None)


def _observe(entry: Entry, result: "WindowScore") -> Observation:
    features = {"causal": as_array(result.causal)}
    if result.noncausal is not None:
        features["non-causal"] = as_array(result.noncausal)
    velocity = None if result.tokens is None else velocity_of(result.tokens)
    return Observation(bool(entry.label), entry.source, features, velocity)
