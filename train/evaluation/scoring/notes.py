"""What the audit and the analyses keep from scoring, so that they need not decode again."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from cfi.shards.datasets import Entry
from cfi.shards.video import VideoInfo, Window, fingerprint
from cfi.train.audit.facts import Facts
from cfi.train.evaluation.analyses import Observation, Velocity, as_array, velocity_of
from cfi.train.evaluation.scoring.journal import Journal

if TYPE_CHECKING:
    from cfi.train.runs import Scorer, WindowScore

Panel = Mapping[int, "Scorer"]  # the scorers that look at the same windows, by their index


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

    def keep_only(self, names: Sequence[str]) -> None:
        """Drop videos that failed partway, and fix the order however the job got here."""
        self.facts = {name: self.facts[name] for name in names}
        self.fingerprints = {name: self.fingerprints[name] for name in names}
        self.observations = {n: self.observations[n] for n in names if n in self.observations}

    def export(self, name: str) -> dict[str, Any]:
        observation = self.observations.get(name)
        return {
            "info": asdict(self.facts[name].info),
            "fingerprints": self.fingerprints[name],
            "observation": observation and asdict(observation),
        }

    def restore(self, entry: Entry, kept: dict[str, Any]) -> None:
        prints = self.fingerprints[entry.name] = kept["fingerprints"]
        self.facts[entry.name] = Facts(entry, VideoInfo(**kept["info"]), prints[0])
        if seen := kept["observation"]:
            features = {kind: np.array(values) for kind, values in seen["features"].items()}
            velocity = None
            if seen["velocity"]:
                condition, *energies = seen["velocity"].values()
                velocity = Velocity(condition, *map(np.array, energies))
            self.observations[entry.name] = Observation(
                bool(entry.label), entry.source, features, velocity
            )


@dataclass(frozen=True)
class Notebook:
    """Every detector's notes, written to a journal video by video with the scores."""

    notes: Sequence[Notes]
    journal: Journal

    def keep(self, panel: Panel, entry: Entry, scores: dict[int, float]) -> None:
        self.journal.put("score", [*panel.values()], entry, self.export(entry, scores))

    def recall(self, panel: Panel, entry: Entry) -> dict[int, float] | None:
        kept = self.journal.get("score", [*panel.values()], entry)
        return self.restore(panel, entry, kept) if kept else None

    def export(self, entry: Entry, scores: dict[int, float]) -> list[Any]:
        return [(score, self.notes[index].export(entry.name)) for index, score in scores.items()]

    def restore(self, panel: Panel, entry: Entry, kept: list[Any]) -> dict[int, float]:
        scores = {}
        for index, (score, notes) in zip(panel, kept, strict=True):
            scores[index] = score
            self.notes[index].restore(entry, notes)
        return scores


def _observe(entry: Entry, result: "WindowScore") -> Observation:
    features = {"causal": as_array(result.causal)}
    if result.noncausal is not None:
        features["non-causal"] = as_array(result.noncausal)
    velocity = None if result.tokens is None else velocity_of(result.tokens)
    return Observation(bool(entry.label), entry.source, features, velocity)
