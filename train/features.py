"""Keeping what a frozen backbone made of each clip."""

from collections.abc import Hashable

from torch import Tensor

from cfi.models.detector import Detector, Encoded


class FeatureCache:
    """Holds single clips' encodings, up to a size. The detectors that use one cache must have the
    same backbone, precision and sampling.

    When it is full it takes no more: every epoch reads every clip, so eviction would gain nothing.
    `statistics` holds the far smaller rows of a probe, which `probe.windows` bounds.
    """

    def __init__(self, gigabytes: float) -> None:
        self._room = gigabytes * 2**30
        self._held: dict[Hashable, Encoded] = {}
        self.statistics: dict[str, Tensor] = {}

    def get(self, key: Hashable, detector: Detector) -> Encoded | None:
        found = self._held.get(_with_depth(key, detector))
        if found and detector.classifier.layers and found.statistics is None:
            return None
        return found

    def put(self, key: Hashable, detector: Detector, encoded: Encoded) -> None:
        key = _with_depth(key, detector)
        if replaced := self._held.pop(key, None):
            self._room += _size(replaced)
        if _size(encoded) <= self._room:
            self._room -= _size(encoded)
            self._held[key] = encoded.each(lambda tensor: tensor.clone())  # not views of a batch


def _with_depth(key: Hashable, detector: Detector) -> Hashable:
    """A probe's readout takes other tokens and statistics than the rest."""
    return key, detector.classifier.probe is not None


def _size(encoded: Encoded) -> int:
    return sum(tensor.nbytes for tensor in encoded if tensor is not None)
