from types import SimpleNamespace

import torch

from cfi.models.detector import Encoded, Stem
from cfi.train.features import FeatureCache

DETECTOR = SimpleNamespace(classifier=SimpleNamespace(layers=[]), stem_depth=1)


def test_encodings_and_stems_take_room_from_each_other_and_not_from_their_own_kind():
    cache, keys = FeatureCache(2 * 16 / 2**30), "abc"

    def held():
        return [[k for k in keys if get(k, DETECTOR)] for get in (cache.get, cache.get_stem)]

    for key in keys:
        cache.put(key, DETECTOR, Encoded(torch.zeros(1, 4), None, None))
    assert held() == [["a", "b"], []]
    for key in keys:
        cache.put_stem(key, DETECTOR, Stem(*torch.zeros(4, 1, 1)))
    assert held() == [[], ["a", "b"]]
    cache.put("c", DETECTOR, Encoded(torch.zeros(1, 4), None, None))
    assert held() == [["c"], ["a"]]
