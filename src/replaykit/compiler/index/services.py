"""Deciding which captured hosts are one service.

Tenants and scanners give a capture hundreds of hosts. As services, each would repeat every step.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator

from replaykit.bulk.columns import groups
from replaykit.compiler.index.routes import pattern_of
from replaykit.detect.values import is_ip
from replaykit.importers.hosts import host_of, site_of
from replaykit.traffic.rows import Rows
from replaykit.traffic.stats import ImportStats

MAX_SERVICES = 20

_MIN_FAMILY = 5  # Fewer hosts are more likely www, api and auth than tenants.
_PATHS_SAMPLED = 200  # Of one origin.
_MAX_ORIGINS_SAMPLED = 5000
_BUSY_SHARE = 0.1  # Of a large family's requests. A host with less cannot have its own service.


class Origins:
    """Counts the HTTP requests of each origin, and samples their paths."""

    def __init__(self) -> None:
        self.requests: Counter[str] = Counter()
        self._paths: defaultdict[str, set[str]] = defaultdict(set)

    def count(self, batches: Iterable[Rows]) -> Iterator[Rows]:
        for rows in batches:
            is_http = rows.protocol.where("http".__eq__)
            origins, targets = rows.origin[is_http].compacted(), rows.target[is_http]
            for number, own in groups(origins.codes):
                origin = origins.values[number]
                room = max(_PATHS_SAMPLED - self.requests[origin], 0)
                self.requests[origin] += len(own)
                if room and len(self._paths) < _MAX_ORIGINS_SAMPLED:
                    paths = (target.partition("?")[0] for target in targets[own[:room]].tolist())
                    self._paths[origin].update(pattern_of(path[:200]) for path in paths)
            yield rows

    def merged(
        self, unwanted: Collection[str], named: Collection[str], stats: ImportStats
    ) -> dict[str, str]:
        """Map each origin that shares a service to that service's origin.

        That is a pattern such as `https://*.shop.example`, or "" for the least busy hosts together.
        """
        wanted = [origin for origin in self.requests if origin and origin not in unwanted]
        chosen = {name.lower() for name in named}
        free = [o for o in wanted if chosen.isdisjoint((host_of(o), o.partition("//")[2]))]
        merged: dict[str, str] = {}
        for pattern, members in _families(free):
            family = self._alike([origin for origin in members if origin not in merged])
            if len(family) >= _MIN_FAMILY:
                merged |= dict.fromkeys(family, pattern)
        if merged:
            stats.warn(
                f"{len(merged):,} hosts that differ in one label share a service, so all their "
                "requests go to one target. Name hosts with --host to keep them apart."
            )
        load: Counter[str] = Counter()
        for origin in free:
            load[merged.get(origin, origin)] += self.requests[origin]
        rare = {service for service, _ in load.most_common()[MAX_SERVICES:]}
        if rest := [origin for origin in free if merged.get(origin, origin) in rare]:
            stats.warn(
                f"The {len(rest):,} least busy hosts share one service, and their names are "
                "not kept. Pick hosts with --host to give them services of their own."
            )
        return merged | dict.fromkeys(rest, "")

    def _alike(self, members: list[str]) -> list[str]:
        """The members of a family that mostly serve the same paths as others do.

        In a very large family, every member that is not busy counts too.
        """
        paths = {origin: self._paths.get(origin, set()) for origin in members}
        served_by = Counter(path for own in paths.values() for path in own)
        busy = _BUSY_SHARE * sum(self.requests[origin] for origin in members)
        return [
            origin
            for origin, own in paths.items()
            if 2 * sum(served_by[path] > 1 for path in own) > len(own)
            or (len(members) > MAX_SERVICES and self.requests[origin] < busy)
        ]


def _families(origins: list[str]) -> list[tuple[str, list[str]]]:
    """Origins that differ in one label below their site, the largest group first."""
    families: defaultdict[str, list[str]] = defaultdict(list)
    for origin in origins:
        host = host_of(origin)
        labels = [] if is_ip(host) else host.split(".")
        for index in range(len(labels) - max(site_of(origin).count("."), 1) - 1):
            pattern = ".".join([*labels[:index], "*", *labels[index + 1 :]])
            families[origin.replace("//" + host, "//" + pattern, 1)].append(origin)
    large = (item for item in families.items() if len(item[1]) >= _MIN_FAMILY)
    return sorted(large, key=lambda item: -len(item[1]))
