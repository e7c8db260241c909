"""Works out what an id is the id of, from the names of fields and collections.

`customer_id`, `customers[].id` and `/customers/7` all have the entity `{"customer"}`. Two equal
small numbers are far likelier to be one id if their entities agree.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from replaykit.detect.names import Role, field_role, name_words, singular
from replaykit.detect.word_lists import word_set
from replaykit.detect.words import is_name, is_scrambled, is_technical, is_vocabulary
from replaykit.fields.node import is_identifier

# Singular nouns. It is empty if the names say nothing, and may hold two if they leave a choice.
Entity = frozenset[str]

# The query parameter that names an operation that is sent by GET.
GRAPHQL_OPERATION = "operationName"
ID_WORDS = frozenset("id ids pk uuid guid uid iid oid key number no nr num ref slug".split())
# Words that wrap or act on a thing without naming it.
_PEOPLE = word_set("people")
_EMPTY_WORDS = frozenset(
    """data result results response payload body item items record records row rows node nodes edge
    edges entry entries object objects list value values attributes fields input variables params
    content embedded hits source json api rest rpc graphql v add create new save edit update
    change delete remove get set show view detail details search find index all selected action by
    post put do php html aspx me my current insert one many bulk batch metadata
    properties""".split()
)
# Envelopes between a thing and its members, as in `author.data.id`.
_WRAPPERS = frozenset("data node nodes edges attributes result results".split())
# These may point at a thing of any kind.
_RELATIONS = frozenset("parent child target related reply resource entity before after".split())
# These point at a person.
_ROLES = frozenset("assignee owner creator reviewer approver sender recipient watcher".split())
# The first field of a GraphQL query, or the method of an XML-RPC or JSON-RPC call.
_OPERATION = re.compile(
    rb'"query"\s*:\s*"[^{"]{0,400}\{(?:\s|\\[nt])*(?:\w+:\s*)?(\w+)|<methodName>([\w.]+)'
    rb'|\A(?=.{0,4000}"(?:jsonrpc|params)").{0,200}?"method"\s*:\s*"([\w./]+)"',
    re.DOTALL,
)
_GRANT = re.compile(rb'\bgrant_type(?:=|"\s*:\s*")(\w+)')
_GRAPHQL_QUERY = re.compile(rb'"query"\s*:\s*"(?:\s|\\n)*(?:query\b|\{)')
VERSION_WORDS = frozenset("version revision rev etag sequence seq".split())


@lru_cache(maxsize=8192)
def _nouns(name: str) -> Entity:
    """The last noun of a name: `{"order"}` for `parentOrderIds`."""
    words = [word for word in name_words(name) if word not in ID_WORDS and word.isalpha()]
    nouns = [singular(word) for word in words if word not in _EMPTY_WORDS]
    # `post` and `item` are nouns too, when nothing else is.
    return frozenset(nouns[-1:] or [singular(w) for w in words if singular(w) in _NOUN_VERBS][-1:])


# Those of `_EMPTY_WORDS` that may also be what an app calls its things.
_NOUN_VERBS = frozenset({"post", "item", "record", "entry", "list", "node"})


def route_entity(segments: Sequence[str]) -> Entity:
    """The noun of the last segment that has one."""
    for segment in reversed(segments):
        if is_identifier(segment) and (nouns := _nouns(segment)):
            return nouns
    return frozenset()


def operation_in(body: bytes) -> str:
    """The operation that a body names, if it is GraphQL, RPC or an OAuth grant."""
    return _operation_in(body[:4096])


@lru_cache(maxsize=256)
def _operation_in(head: bytes) -> str:
    operation = _OPERATION.search(head) or _GRANT.search(head)
    return next(filter(None, operation.groups()), b"").decode() if operation else ""


def is_graphql_query(body: bytes) -> bool:
    return _GRAPHQL_QUERY.search(body) is not None


def subject_of(segments: Sequence[str], body: bytes) -> Entity:
    """What a request is about: by its operation if it is GraphQL or RPC, or else by its path."""
    return _subject(tuple(segments), operation_in(body) if body else "")


@lru_cache(maxsize=1024)
def _subject(segments: tuple[str, ...], name: str) -> Entity:
    *_, collection, action = ["", "", *filter(None, segments)]
    # In /tasks/close, the last word is what is done to them.
    is_action = singular(collection) != collection and singular(action) == action
    return _nouns(name) or route_entity(segments) | (
        _nouns(collection) if is_action else frozenset()
    )


def owner_in(names: Sequence[str]) -> str:
    """The nearest of a field's parents that is more than a wrapper: `author.data.id`."""
    return next((name for name in reversed(names) if name not in _WRAPPERS), "")


def entity_of(name: str, parent: str, route: Entity) -> Entity:
    """What a field's value names: by its own name, else its parent's, else its route.

    `customer_id`, `customer`, and `id` under `customers` or at /customers all name a customer.
    """
    if nouns := _nouns(name):
        return nouns
    owner = _nouns(parent)
    return owner | route if owner <= _NOUN_VERBS else owner


@lru_cache(maxsize=8192)
def is_id_name(name: str) -> bool:
    words = name_words(name)
    return bool(words) and (words[-1] in ID_WORDS or field_role(name) is Role.ID)


def same_entity(one: Entity, other: Entity) -> bool:
    """Whether two entities share a noun. An abbreviation counts: `cust` is `customer`."""
    return any(
        a == b or (min(len(a), len(b)) >= 3 and (a.startswith(b) or b.startswith(a)))
        for a in one
        for b in other
    )


def may_refer_to(use: Entity, offered: Entity) -> bool:
    """Whether a name leaves open what it points at, as `parent` and `assignee` do."""
    if not use or not offered or use & _RELATIONS or max(map(len, use)) <= 2:
        return True
    return bool(use & (_ROLES | _PEOPLE) and offered & _PEOPLE)


@lru_cache(maxsize=8192)
def is_safe_name(name: str) -> bool:
    """Whether a name from a reply is the app's own, and so may be written into an extractor."""
    if is_technical(name) or is_vocabulary(name):
        return True
    if len(name) > 64 or re.search(r"\d{4}|[^\w\[\].:$-]", name) or is_scrambled(name, False):
        return False
    words = name_words(name)
    if any(len(word) > 3 and is_name(word) for word in words):
        return False
    known = field_role(name) is not Role.NONE or len(name) <= 4
    return known or (len(words) > 1 and any(map(is_vocabulary, words)))


@lru_cache(maxsize=8192)
def is_control_name(name: str) -> bool:
    """A looser `is_safe_name`, for a name that a programmer must have chosen.

    Such are the names of a form's controls and of a request's fields.
    """
    if is_safe_name(name):
        return True
    plain = re.fullmatch(r"[A-Za-z_@$][A-Za-z_@$.:\[\]-]{0,63}\d?", name)
    return bool(plain) and not any(len(word) > 3 and is_name(word) for word in name_words(name))


@lru_cache(maxsize=8192)
def slug(name: str) -> str:
    """Turn a name into a snake_case identifier that a workload accepts."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    cleaned = re.sub(r"[^a-z0-9]+", "_", spaced).strip("_")[:40].rstrip("_")
    return cleaned if cleaned[:1].isalpha() else f"value_{cleaned}".rstrip("_")
