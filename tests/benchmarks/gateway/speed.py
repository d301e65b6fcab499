"""Bulk transfer and new connections, on every route."""

from __future__ import annotations

import math
import statistics

from ...lab.system import say
from ..report import Figure, median_text
from .routes import DIRECT, GATEWAY, RUNTIME, SQUID, peer_versions
from .traffic import NAME, client

BULK_BYTES = 2 << 30
CONNECTIONS, ANSWER_BYTES = 2000, 1024
# sandbox-runtime's socat listens with a backlog of 5. More at once would time the kernel's retries.
AT_ONCE = 4
SHARE_OF_DIRECT = 0.7
# sandbox-runtime sometimes cuts a large download short. A failure on any other route ends the benchmark.
RUNTIME_RETRIES = 4


def in_turns(routes, rounds, sample):
    """Return each route's samples, round by round. `sample` is given the route's prefix."""
    samples, order = {route: [] for route in routes}, list(routes)
    for _round in range(rounds):
        for route in order:
            samples[route].append(sample(routes[route]))
        # They take turns to go first, so that a drift in the machine's load favours none.
        order.append(order.pop(0))
    return samples


def _rates(host, routes, rounds, command, work):
    """Each route's `work` per second. The client times itself, so no sandbox's start counts."""

    def rate(prefix):
        retries = RUNTIME_RETRIES if prefix == routes[RUNTIME] else 0
        while (done := host.run(f"{prefix} {command}", check=not retries)).returncode:
            retries -= 1
        return work / float(done.stdout)

    return in_turns(routes, rounds, rate)


def comparison(name, samples, unit, route, version, target):
    """`target` is its text, and a function that judges the ratio of the gateway's median to the route's."""
    ratio = statistics.median(samples[GATEWAY]) / statistics.median(samples[route])
    # Rounded down, so that a near miss does not read as the target.
    result = f"{median_text(samples[GATEWAY], unit, 0)}, {math.floor(100 * ratio) / 100:.2f} times the baseline"
    baseline = f"{route} {version}: {median_text(samples[route], unit, 0)}"
    text, is_met = target
    return Figure(name, result, baseline, text, is_met and is_met(ratio))


def _comparisons(name, samples, unit, targets, versions):
    for route in (DIRECT, SQUID, RUNTIME):
        yield comparison(name, samples, unit, route, versions.get(route, "connection"), targets.get(route, ("", None)))


def measure(host, routes, rounds):
    versions = peer_versions(host)
    ahead = ("ahead", lambda ratio: ratio > 1)
    level = ("1.0 times", lambda ratio: ratio >= 1)
    near = (f"{SHARE_OF_DIRECT} times", lambda ratio: ratio >= SHARE_OF_DIRECT)

    say("Timing bulk transfer.")
    samples = _rates(host, routes, rounds, client("fetch", BULK_BYTES, 1, 1), BULK_BYTES / 1e6)
    yield from _comparisons(
        f"Gateway: download of {BULK_BYTES >> 30} GiB, unencrypted",
        samples,
        "MB/s",
        {SQUID: ahead, RUNTIME: ahead},
        versions,
    )
    shares = [through / direct for through, direct in zip(samples[GATEWAY], samples[DIRECT])]
    listed = ", ".join(f"{math.floor(100 * share) / 100:.2f}" for share in shares)
    target = f"{SHARE_OF_DIRECT} in every round"
    yield Figure("Gateway: the same, in each round", listed, "of direct", target, min(shares) >= SHARE_OF_DIRECT)

    say("Timing a download over HTTPS.")
    curl = (
        f"curl --fail --silent --show-error --output /dev/null --write-out '%{{time_total}}' "
        f"'https://{NAME}/download?bytes={BULK_BYTES}'"
    )
    samples = _rates(host, routes, rounds, curl, BULK_BYTES / 1e6)
    yield from _comparisons(
        "Gateway: the same with curl over HTTPS",
        samples,
        "MB/s",
        {DIRECT: near, SQUID: ahead, RUNTIME: ahead},
        versions,
    )

    say("Timing new connections.")
    samples = _rates(host, routes, rounds, client("fetch", ANSWER_BYTES, CONNECTIONS, AT_ONCE), CONNECTIONS)
    yield from _comparisons(
        f"Gateway: new connections, {AT_ONCE} at a time", samples, "a second", {SQUID: level, RUNTIME: ahead}, versions
    )
