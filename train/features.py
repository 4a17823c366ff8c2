"""Keeping what a frozen backbone made of each clip."""

from collections.abc import Hashable

from torch import Tensor

from cfi.models.detector import Detector, Encoded, Held, Stem


class FeatureCache:
    """Holds single clips' encodings, up to a size. The detectors that use one cache must have the
    same backbone, precision and sampling.

    When it is full it takes no more: every epoch reads every clip, so eviction would gain nothing.
    But encodings and stems make room for each other, as a stage of training reads only one kind.
    `statistics` holds the far smaller rows of a probe, which `probe.windows` bounds.
    """

    def __init__(self, gigabytes: float) -> None:
        self._room = gigabytes * 2**30
        self._held: dict[Hashable, Encoded] = {}
        self._stems: dict[Hashable, Stem] = {}
        self._kinds: dict[str | None, None] = {}
        self.statistics: dict[str, Tensor] = {}

    def get(self, key: Hashable, detector: Detector) -> Encoded | None:
        """An encoding with statistics also serves the readouts that take none."""
        wanted = _kind(detector)
        kinds = [wanted] if wanted else self._kinds
        return next((found for kind in kinds if (found := self._held.get((key, kind)))), None)

    def put(self, key: Hashable, detector: Detector, encoded: Encoded) -> None:
        self._kinds.setdefault(_kind(detector))
        self._hold(self._held, (key, _kind(detector)), encoded)

    def get_stem(self, key: Hashable, detector: Detector) -> Stem | None:
        """A stem stays right while the later blocks train."""
        return self._stems.get((key, _stem_kind(detector)))

    def put_stem(self, key: Hashable, detector: Detector, stem: Stem) -> None:
        self._hold(self._stems, (key, _stem_kind(detector)), stem)

    def _hold(self, shelf: dict[Hashable, Held], key: Hashable, held: Held) -> None:
        if replaced := shelf.pop(key, None):
            self._room += _size(replaced)
        other = self._held if isinstance(held, Stem) else self._stems
        while other and _size(held) > self._room:
            self._room += _size(other.popitem()[1])
        if _size(held) <= self._room:
            self._room -= _size(held)
            shelf[key] = held.each(lambda tensor: tensor.clone())  # not views of a batch


def _kind(detector: Detector) -> str | None:
    return detector.classifier.readout if detector.classifier.layers else None


def _stem_kind(detector: Detector) -> Hashable:
    return _kind(detector), detector.stem_depth


def _size(held: Encoded | Stem) -> int:
    return sum(tensor.nbytes for tensor in held if tensor is not None)
