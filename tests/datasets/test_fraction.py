from collections import Counter
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from cfi.shards.datasets import Entry, find_videos
from cfi.shards.datasets.subsets import pick_fraction
from support import layouts

FRACTIONS = st.floats(0.001, 1)
SEEDS = st.integers(0, 99)


def entries(rows):
    return [Entry(Path(), str(at), 1, source, group) for at, (source, group) in enumerate(rows)]


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.none() | st.sampled_from("0123456")), min_size=1),
    FRACTIONS,
    FRACTIONS,
    SEEDS,
)
def test_groups_stay_whole_sources_stay_and_fractions_nest(rows, one, other, seed):
    everything = entries(rows)
    small, large = (set(pick_fraction(everything, part, seed)) for part in sorted([one, other]))
    assert small <= large
    assert small == set(pick_fraction(everything[::-1], min(one, other), seed))
    assert {entry.source for entry in small} == {source for source, _ in rows}
    left_out = {entry.group for entry in everything if entry not in small}
    assert left_out & {entry.group for entry in small} <= {None}


@given(FRACTIONS, SEEDS)
def test_sources_keep_their_proportions(fraction, seed):
    paired = [(source, str(group)) for source in "ab" for group in range(70)]
    picked = pick_fraction(entries([*paired, *[("c", None)] * 200]), fraction, seed)
    counts = Counter(entry.source for entry in picked)
    for source, size in {"a": 70, "b": 70, "c": 200}.items():
        assert abs(counts[source] - fraction * size) <= 1


def test_a_tenth_of_pair1_depends_on_the_seed_but_not_on_the_place(tmp_path):
    here, there = (layouts.genvidbench(tmp_path / name, count=30) for name in "ab")
    first, moved, other = (
        layouts.facts(find_videos(root, split="train", fraction=0.1, seed=seed))
        for root, seed in ((here, 0), (there, 0), (here, 1))
    )
    assert first == moved != other
    assert list(Counter(first.values()).values()) == [3] * 5
