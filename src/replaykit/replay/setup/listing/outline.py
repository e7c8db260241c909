"""What a page holds, when nothing says where to look: its collections, its links and its texts."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Final
from urllib.parse import SplitResult, parse_qsl, unquote, urljoin, urlsplit

from replaykit.fields.reply import Reply
from replaykit.replay.setup.listing.entries import Members, is_key
from replaykit.replay.setup.listing.reader import ListPage, Read
from replaykit.traffic.json_leaves import leaves

WHOLE_REPLY: Final = "$"
LINKS: Final = "links"
_DEEPEST: Final = 8
_DEEPEST_MEMBER: Final = 3
_FEWEST_IN_A_MAP: Final = 3


def resolve(page: ListPage, link: str) -> SplitResult | None:
    """A link from a page. Only its path and its query are ever used."""
    try:
        return urlsplit(urljoin("http://target" + page.target, link.strip()))
    except ValueError:
        return None


def anchors(reply: Reply) -> list[Any]:
    return reply.html().css("a[href], link[href]") if b"href" in reply.body else []


class RoutePattern:
    """The URLs that a read would send, for finding keys in links."""

    def __init__(self, read: Read) -> None:
        self.name = read.step.id
        path, _, query = str(read.action.path).partition("?")
        pieces = re.split(r"<<([^<>|]+)[^<>]*>>", path.rstrip("/"))
        self._in_path = pieces[1::2]
        self._pattern = re.compile("([^/]+)".join(map(re.escape, pieces[::2])) + "/?")
        pairs = [*parse_qsl(query), *((str(k), str(v)) for k, v in read.action.query)]
        lone = ((name, re.fullmatch(r"<<(record\.[^<>|]+)[^<>]*>>", text)) for name, text in pairs)
        self._in_query = {name: found[1] for name, found in lone if found}
        self._prefix = f"record.{read.kind}."

    def keys_in(self, url: SplitResult | None) -> Members:
        """The keys of the read's own kind; none if the URL is of another route."""
        found = url and self._pattern.fullmatch(url.path)
        query = dict(parse_qsl(url.query)) if url and found else {}
        if not found or not self._in_query.keys() <= query.keys():
            return {}
        values = dict(zip(self._in_path, map(unquote, found.groups()), strict=True))
        values |= {address: query[name] for name, address in self._in_query.items()}
        own = (address for address in values if address.startswith(self._prefix))
        return {address.split(".")[2]: values[address] for address in own}


def members_of(item: Any, depth: int = _DEEPEST_MEMBER) -> Members:
    """An item's scalars by dotted name. Lists inside it are collections of their own."""
    if isinstance(item, list):  # A row of a table, whose members are its positions.
        item = {str(index): value for index, value in enumerate(item)}
    return {".".join(path): v for path, v in leaves(item, depth) if is_key(v)}


def _is_map_of_items(node: dict[str, Any]) -> bool:
    shapes = {tuple(value) if isinstance(value, dict) else None for value in node.values()}
    return len(node) >= _FEWEST_IN_A_MAP and len(shapes) == 1 and None not in shapes


def _items(node: Any, path: str, depth: int) -> Iterator[tuple[str, Members]]:
    if not depth:
        return
    if isinstance(node, list):
        for item in node:
            yield f"{path}[]", members_of(item)
            yield from _items(item, f"{path}[]", depth - 1)
    elif isinstance(node, dict) and _is_map_of_items(node):
        for key, item in node.items():
            yield f"{path}[]", members_of({"@key": key}) | members_of(item)
    elif isinstance(node, dict):
        for key, value in node.items():
            if isinstance(value, dict | list):
                yield from _items(value, f"{path}.{key}", depth - 1)


def collections_of(page: ListPage, routes: Sequence[RoutePattern] = ()) -> dict[str, list[Members]]:
    """Everything in a page that may be a list of records, by a name for its place.

    In JSON, those are the arrays at any depth, and the whole reply as one item. In HTML, they are
    the links to each route.
    """
    found: defaultdict[str, list[Members]] = defaultdict(list)
    if (document := page.reply.json_or_none()) is None:
        links = dict.fromkeys(each.attributes["href"] or "" for each in anchors(page.reply))
        for url in (resolve(page, link) for link in links) if routes else ():
            for route in routes:
                if keys := route.keys_in(url):
                    found[f"{LINKS} {route.name}"].append(keys)
        return found
    for path, members in _items(document, WHOLE_REPLY, _DEEPEST):
        if members:
            found[path].append(members)
    if isinstance(document, dict):
        found[WHOLE_REPLY].append(members_of(document))
    for members in (item for items in found.values() for item in items) if routes else ():
        for name, value in [*members.items()]:
            url = resolve(page, value) if isinstance(value, str) and "/" in value else None
            for route in routes if url else ():
                members.update({f"{name}.{k}": v for k, v in route.keys_in(url).items()})
    return found


def linked_records(page: ListPage, routes: Sequence[RoutePattern]) -> set[str]:
    found = collections_of(page, routes) if page.reply.json_or_none() is None else {}
    return {f"{route} {keys}" for route, links in found.items() for keys in links}


def count_items(page: ListPage, routes: Sequence[RoutePattern], menus: set[str]) -> int:
    """How many results a search shows. `menus` are the links that are no results."""
    if page.reply.json_or_none() is None:
        by_route = Counter(link.split()[1] for link in linked_records(page, routes) - menus)
        return max(by_route.values(), default=0)
    found = collections_of(page, routes)
    arrays = [path for path in found if path != WHOLE_REPLY]
    outermost = min((path.count("[]") for path in arrays), default=0)
    return max((len(found[path]) for path in arrays if path.count("[]") == outermost), default=0)


def texts_of(page: ListPage, routes: Sequence[RoutePattern]) -> Iterator[tuple[str, str]]:
    """(member, text) for the items of JSON, and for the links to records in a page."""
    if page.reply.json_or_none() is None:
        for anchor in anchors(page.reply):
            url = resolve(page, anchor.attributes["href"] or "")
            if not routes or any(route.keys_in(url) for route in routes):
                yield LINKS, " ".join(anchor.text(separator=" ").split())
            yield from parse_qsl(url.query) if url else ()
        return
    for items in collections_of(page).values():
        for name, value in (pair for members in items for pair in members.items()):
            if isinstance(value, str):
                yield name, value
