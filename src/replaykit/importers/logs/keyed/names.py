"""Which fields a key may hold, by its name, and whether a value has the look of a field.

A name is compared without its case and punctuation, since each console respells it:
`ClientRequestURI`, `clientrequesturi` and `client_request_uri` are one name.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

from replaykit.importers.logs.addresses import is_address, without_port
from replaykit.importers.logs.record import METHODS
from replaykit.importers.times import parse_time

AGENT = "header.User-Agent"
Check = Callable[[str], object]

_MAX_NAME_CHARS = 80
_EPOCH = re.compile(r"1[4-9]\d{8}(?:\d{3})*")  # Other long numbers are sizes and ids.
# Words that may begin a key without changing its meaning: any key's, a request's, and a reply's.
_NEUTRAL = "http|edge|elb|event|network|total|downstream|context|details"
_REQUEST = f"{_NEUTRAL}|request|req|client|cli|cs|c|x|original|orig|full|raw|url|identity"
_REPLY_NOUN = "response|resp|res|rsp|reply|sc"
_REPLY = f"{_NEUTRAL}|{_REPLY_NOUN}"
# A name with one of these words is not about the client's request.
_OTHER_HOP = re.compile(
    "upstream|backend|origin(?!al)|target|integration|server|dest|dst|local|host|refer|redirect"
    "|parent|ssl|tls|geo|file|edge|cache"
)
_UNITS = {
    "ms": "ms|msec|millis|milliseconds",
    "us": "us|usec|micros|microseconds",
    "ns": "ns|nsec|nanos|nanoseconds",
    "s": "s|sec|secs|seconds",
}
_UNIT = "|".join(_UNITS.values())
_MOMENT = "(?:timestamp|datetime|time|date|ts|at)"
_CLOCK = f"(?:utc|local|iso|iso8601|epoch|unix|nano|{_UNIT})*"
_TOOK = "duration|latency|elapsed|timeelapsed|timetaken|took"
_TOOK += "|(?:elapsed|response|request|req|turnaround)time"
_UNIT_ENDING = re.compile(f"(?:{_TOOK}|time)(?:in)?({_UNIT})$")
_SIZE = "(?:body|content)?(?:size|bytes|length|len)"

# Each row is a field, the words that may begin its key, and patterns for the rest of the key. The
# patterns are separated by spaces, best first.
_TERMS = (
    ("method", _REQUEST, "method verb"),
    ("request", _NEUTRAL, "requestline request|req"),
    ("url", _REQUEST, "(?:uri|url)(?:withargs|original) (?:uri|url)(?:full)? pathandquery target"),
    ("path", _REQUEST, "(?:uri)?path(?:name)? uristem resourcepath|routekey|route|endpoint"),
    ("query", _REQUEST, "(?:uri)?query(?:string|str)?|args"),
    ("start", _REQUEST, f"(?:start|started|begin|creation|req|request){_MOMENT}{_CLOCK} "
     f"(?:{_MOMENT})?start{_CLOCK}"),
    ("end", _REQUEST, f"(?:end|ended|finished){_MOMENT}{_CLOCK} (?:{_MOMENT})?end{_CLOCK}"),
    ("time", _NEUTRAL, f"time(?:generated)?{_CLOCK} timestamp{_CLOCK} {_MOMENT}{_CLOCK}"),
    ("duration", f"{_REPLY}|request|req",
     f"(?:{_TOOK}|time|totaltime)(?:in)?(?:{_UNIT}) {_TOOK}|totaltime|latenciesrequest service"),
    ("status", _REPLY, f"status(?:code)? (?:{_REPLY_NOUN}|result|http)code response"),
    ("scheme", _REQUEST, "scheme proto(?:col)?"),
    ("version", _REQUEST, "(?:http|protocol)version proto(?:col)?"),
    ("host", _REQUEST, "hostheader|(?:original|orig)host|vhost authority host domain(?:name)?"),
    ("forwarded_for", _REQUEST, "forward(?:ed)?for|xff|fwd"),
    ("client", _REQUEST, "client(?:ip|addr|address|ipaddress) "
     "(?:remote|source|src|real|caller)?(?:ip|addr|address|ipaddress) client|remotehost"),
    ("user", _REQUEST, "user(?:id|name)?"),
    (AGENT, _REQUEST, "useragent(?:original)? agent|ua"),
    ("header.Referer", _REQUEST, "referr?er"),
    ("header.Cookie", _REQUEST, "cookie"),
    ("reply_size", _REPLY, f"{_SIZE} (?:body)?bytes(?:sent|out|written)|sentbytes"),
    ("reply_type", _NEUTRAL, f"(?:{_REPLY_NOUN})contenttype"),
    ("cache", f"{_REPLY}|x|cdn|cf|cache", "cache(?:status|state|result|hit)? "
     "responsestate|resulttype"),
    ("from_client", "[a-z]", "isedge|isreceivedfromclient"),
)  # fmt: skip
# Azure's tables end a name with a letter for its type, and Elasticsearch's with `.keyword`.
_TYPE_SUFFIX = re.compile(r"(?i)(?:[_ -][sdbgt]|\.keyword)$")
# Left as text, since only a log with keys needs them compiled.
_NAMES = [
    (field, rank, f"(?:{leading})*(?:{term})")
    for field, leading, terms in _TERMS
    for rank, term in enumerate(terms.split())
]
# If only the end of a key's name matches, its value must have the field's form too.
_ENDINGS = {
    "status": re.compile("status(?:code)?$"),
    "client": re.compile("(?:ip|ipv4|addr|address)$"),
    "cache": re.compile("cache(?:status|state|result|hit)?$"),
}


class Meaning(NamedTuple):
    field: str
    rank: int  # Of two keys for one field, the lower wins.


def _is_time(text: str) -> bool:
    return parse_time(text[:64]) is not None


def _is_address(text: str) -> bool:
    return is_address(without_port(text[:64]))


# Loose tests: whether a value fits the field that its key's name suggests.
FITS: dict[str, Check] = {
    "method": re.compile(r"[A-Za-z][\w-]{1,31}\Z").match,
    "request": re.compile(r"/|[A-Za-z-]+ \S").match,
    "url": re.compile(r"(?i)(?:[A-Z]+ )?/|(?:http|ws)s?://|\*\Z").match,
    "path": re.compile(r"(?i)(?:[A-Z]+ )?/|(?:http|ws)s?://|\*\Z|\$default").match,
    "start": _is_time,
    "end": _is_time,
    "time": _is_time,
    "duration": re.compile(r"\d[\d.,]*(?:[eE][+-]?\d+)?(?: ?[a-zµμ]{1,2}[\d.]*)*\Z").match,
    "status": re.compile(r"\d{1,3}(?:[.,]0+)?(?: |\Z)").match,
    "scheme": re.compile(r"(?i)(?:http|ws)s?\Z").match,
    "version": re.compile(r"(?i)(?:http/?|h)?\d").match,
    "header.Cookie": re.compile(r"[^={]+=").match,
    "reply_size": re.compile(r"\d").match,
}
# Strict tests: forms of value that identify a field, whatever its key is called.
IDENTIFIES: dict[str, Check] = {
    "request": re.compile(rf"(?:{METHODS}) (?:/|https?://)\S*(?: HTTP/[\d.]+)?\Z").match,
    "method": re.compile(rf"(?:{METHODS})\Z").match,
    "url": re.compile(r"(?:[A-Z]+ )?(?:/|https?://)\S*\Z").match,
    "time": lambda text: (not text.isdigit() or _EPOCH.fullmatch(text)) and _is_time(text),
    "status": re.compile(r"[1-5]\d\d(?:\.0)?\Z").match,
    "client": _is_address,
    AGENT: re.compile(r"Mozilla/\d").match,
    "cache": re.compile(r"(?i)[a-z_, -]+\Z").match,
}


def squashed(key: str) -> str:
    """A key in lower case, without its punctuation."""
    return re.sub(r"[\W_]+", "", key[-_MAX_NAME_CHARS:].lower())


@functools.lru_cache(maxsize=4096)
def meanings(key: str) -> tuple[Meaning, ...]:
    """The fields that a key of this name may hold. Its value decides between them."""
    for name in dict.fromkeys(map(squashed, (key, _TYPE_SUFFIX.sub("", key)))):
        found = [Meaning(field, rank) for field, rank, term in _NAMES if re.fullmatch(term, name)]
        if found:
            return tuple(found)
    return ()


def may_hold(key: str, field: str) -> bool:
    """Whether a key with no known meaning can be believed when its value has a field's look."""
    name = squashed(_TYPE_SUFFIX.sub("", key))
    if field in _ENDINGS and not _ENDINGS[field].search(name):
        return False
    return field == "cache" or not names_another_hop(name)


def names_another_hop(key: str) -> bool:
    return _OTHER_HOP.search(key.lower()) is not None


def unit_in(key: str) -> str:
    """The unit that the name of a duration ends with, or ""."""
    ending = _UNIT_ENDING.search(squashed(key))
    return next(u for u, words in _UNITS.items() if ending[1] in words.split("|")) if ending else ""
