from __future__ import annotations

from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.linux.privileged.idmap import swapped
from hypothesis import example, given
from hypothesis import strategies as st

IDS = st.integers(0, 30)
# Disjoint, and in some cases adjacent, as a container's are.
EDGES = st.lists(st.integers(0, 31), min_size=2, max_size=6, unique=True).map(sorted)
CANDIDATES = EDGES.map(lambda edges: [(low, high - low) for low, high in zip(edges, edges[1:])])
RANGES = CANDIDATES.flatmap(lambda ranges: st.lists(st.sampled_from(ranges), min_size=1, unique=True))


@given(IDS, IDS, RANGES)
@example(0, 0, [(0, 5)])
@example(3, 4, [(0, 5)])
def test_the_map_is_a_bijection_that_exchanges_two_ids_alone(first, second, ranges):
    extents = swapped(first, second, ranges)
    pairs = [(disk + step, seen + step) for disk, seen, count in extents for step in range(count)]
    unchanged = {number: number for start, count in ranges for number in range(start, start + count)}
    assert sorted(pairs) == sorted({**unchanged, first: second, second: first}.items())
    assert all(count > 0 for _disk, _seen, count in extents)


def test_a_whole_hosts_ids_take_five_extents():
    everything = 2**32 - 1
    expected = [
        (0, 0, 1000),
        (1000, 60000, 1),
        (1001, 1001, 58999),
        (60000, 1000, 1),
        (60001, 60001, everything - 60001),
    ]
    assert sorted(swapped(1000, 60000, [(0, everything)])) == expected
