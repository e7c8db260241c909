"""Choosing the key for each field, by a known server's layout or else by names and values."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from replaykit.importers.logs.keyed import names
from replaykit.importers.logs.keyed.names import AGENT, FITS, IDENTIFIES, Check
from replaykit.importers.logs.record import DURATIONS, METHODS, TIMES, header_field
from replaykit.importers.logs.variables import NGINX_VARIABLES, nginx_field
from replaykit.importers.times import parse_time


class KeyStep(NamedTuple):
    key: str
    field: str
    check: Check | None = None  # Run on each value, if the first entry did not confirm the key.


class KeyPlan(NamedTuple):
    format: str  # "" if the keys match no known layout.
    steps: list[KeyStep]  # Later steps override earlier ones.
    mapped: frozenset[str]  # The fields that the user chose.
    is_request: bool  # Whether the names alone say that the entry is about a request.
    is_nested: bool  # Whether the keys are in an envelope. Each entry must then look like HTTP.


class _Layout(NamedTuple):
    name: str
    signature: frozenset[str]
    keys: dict[str, str]  # A lower-case dotted key to its field; the earlier key is the better.
    is_fixed: bool = True  # False if users configure the keys, so that others may appear.


def _keys(**fields: str) -> dict[str, str]:
    renamed = {"agent": AGENT, "referer": "header.Referer"}
    return {key: renamed.get(name, name) for name, keys in fields.items() for key in keys.split()}


_ENVOY_KEYS = NGINX_VARIABLES | _keys(
    duration_ms="duration",
    body_size="bytes_received",
    client="downstream_remote_address",
    url="x-envoy-origin-path",
    host=":authority",
)
_LAYOUTS = (
    _Layout(
        "caddy",
        frozenset({"request.method", "request.uri", "ts"}),
        _keys(
            end="ts", duration_s="duration", method="request.method", url="request.uri",
            version="request.proto", host="request.host", status="status", user="user_id",
            client="request.client_ip request.remote_ip request.remote_addr",
            body_size="bytes_read", reply_type="resp_headers.content-type",
            tls="request.tls.version", reply_size="size",
        ),
    ),
    _Layout(
        "traefik-json",
        frozenset({"requestmethod", "requestpath", "downstreamstatus"}),
        _keys(
            start="startutc startlocal", end="time", duration_ns="duration", url="requestpath",
            method="requestmethod", version="requestprotocol", scheme="requestscheme",
            host="requestaddr requesthost", status="downstreamstatus", client="clienthost",
            user="clientusername", connection="clientaddr", body_size="requestcontentsize",
            reply_type="downstream_content-type", reply_size="downstreamcontentsize",
        ),
    ),
    _Layout(
        "gcp-lb",
        frozenset({"httprequest.requestmethod"}),
        _keys(
            start="timestamp", duration_s="httprequest.latency", url="httprequest.requesturl",
            method="httprequest.requestmethod", version="httprequest.protocol",
            status="httprequest.status", client="httprequest.remoteip",
            agent="httprequest.useragent", referer="httprequest.referer",
            cache="httprequest.cachehit", reply_size="httprequest.responsesize",
        ),
    ),
    _Layout("envoy-json", frozenset({"response_code", "response_flags"}), _ENVOY_KEYS, False),
    _Layout("envoy-json", frozenset({"response_code", "start_time"}), _ENVOY_KEYS, False),
    _Layout("heroku", frozenset({"dyno", "connect", "service"}), _keys(end="time"), False),
    _Layout("nginx-json", frozenset({"remote_addr"}), NGINX_VARIABLES, False),
    _Layout("", frozenset(), NGINX_VARIABLES, False),
)  # fmt: skip
_TRAEFIK = _LAYOUTS[1]
_TRAEFIK_OWN = {"startutc", "startlocal", "clienthost", "clientaddr", "routername", "requestaddr"}


class _Convention(NamedTuple):
    """A logger's conventions that no name or value shows. A key of its own identifies it."""

    marker: re.Pattern[str]
    unit: str = ""  # For a duration whose name gives no unit.
    stamped: str = "time"  # Whether its time is the request's start or its end.


_CLOUDFRONT = re.compile("^xedge|^resulttype$")
_CONVENTIONS = (
    _Convention(re.compile("^fastly|^responsestate$"), "us", "start"),
    _Convention(
        re.compile("^originalrequesturiwithargs|^trackingreference"), "s"
    ),  # Azure's edges.
    _Convention(_CLOUDFRONT, "s"),
    _Convention(re.compile("^performancebucket$"), "ms", "start"),  # Application Insights.
    _Convention(re.compile("^requestcreationtime$"), stamped="end"),  # An ALB's columns.
    _Convention(re.compile("^httpurldetails|^networkclientip$"), "ns"),  # Datadog's attributes.
    _Convention(re.compile("^controller$"), "ms"),  # Rails.
)
_USUAL_UNITS = {
    "requesttime": "s",
    "responsetime": "ms",
    "responselatency": "ms",
    "latencies.request": "ms",
    "event.duration": "ns",
}
_HEADER_KEY = re.compile(r"(?i)(?:(?:request|req|http\.request)[._])?headers\.([^.]+)")
_TRAEFIK_HEADER_KEY = re.compile(r"request_(.+)")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d:\d\d")
_RELATIVE = re.compile(r"\w[^\s:\\]*")  # Some edges drop a path's first slash.
_TARGETS = {"url", "path", "relative_path"}
# Fields that say the same thing. Mapping one replaces all of its group.
_RIVALS = (TIMES, DURATIONS, ("request", *_TARGETS))
_OF_HTTP: dict[str, Check] = {
    "method": re.compile(rf"(?:[A-Z-]{{3,16}}|(?i:{METHODS}))\Z").match,
    "request": re.compile(r"/|[A-Z-]{3,16} (?:/|http|\*)").match,
}
_MAX_DEPTH = 8


def make_plan(values: Mapping[str, str], field_map: Mapping[str, str], wanted: str) -> KeyPlan:
    """`values` are those of the first entry with these keys; an unset one is ""."""
    prefix, method_key = _request_prefix(values)
    own = {key[len(prefix) :]: key for key in values if key.startswith(prefix)}
    spelled = {name.lower(): key for name, key in own.items()}
    layout = _layout(spelled, wanted)
    best = [KeyStep(spelled[name], field) for name, field in layout.keys.items() if name in spelled]
    format_name = layout.name
    if not layout.is_fixed:
        best = [_verified(step, values) for step in best]
        best += _by_name(own, values, {step.key for step in best if not step.check})
        best = [step for step in best if not _is_the_shippers_host(step, method_key, spelled)]
        if any(_CLOUDFRONT.match(names.squashed(name)) for name in own):
            format_name = "cloudfront"
        best.sort(key=lambda step: not _is_the_clients_host(step))
        best += _from_the_envelope(values, prefix, best)
    taken = {step.key for step in best}
    headers = ((key, _header(name, layout)) for name, key in own.items() if key not in taken)
    best += [KeyStep(key, field) for key, field in headers if field]
    mapped = [
        KeyStep(key, field) for field, name in field_map.items() if (key := _key(name, values))
    ]
    best = [*mapped, *(step for step in best if not _is_replaced(step, mapped))]
    fields = {step.field for step in best}
    # In an envelope, `method` and `request` may be those of any kind of call.
    is_nested = bool(prefix) and not layout.is_fixed and not mapped
    if is_nested:
        best = [step._replace(check=_OF_HTTP.get(step.field, step.check)) for step in best]
    is_request = "request" in fields or ("method" in fields and bool(fields & _TARGETS))
    best += _by_value(values, prefix, best)
    # Envoy can leave out the keys of a request that it never got.
    is_request |= layout.name == "envoy-json"
    chosen = frozenset(step.field for step in mapped)
    return KeyPlan(format_name, best[::-1], chosen, is_request, is_nested)


def _tails(key: str) -> Iterator[str]:
    """`a.b.c`, then `b.c`, then `c`."""
    parts = key.split(".")
    return (".".join(parts[start:]) for start in range(min(len(parts), _MAX_DEPTH)))


def _request_prefix(values: Mapping[str, str]) -> tuple[str, str]:
    """The prefix of the request's keys, such as `properties.`, and the method's own key."""
    found = []
    for key, value in values.items():
        for tail in _tails(key):
            if fields := {each.field for each in names.meanings(tail)} & {"method", "request"}:
                prefix, field = key[: -len(tail)], min(fields)
                is_odd = not IDENTIFIES[field](value)
                found.append((names.names_another_hop(prefix), is_odd, len(prefix), prefix, key))
                break
    return min(found)[3:] if found else ("", "")


def _layout(spelled: Mapping[str, str], wanted: str) -> _Layout:
    named = [layout for layout in _LAYOUTS if wanted and (layout.name or "json") == wanted]
    if "requestpath" in spelled and _TRAEFIK_OWN & spelled.keys():  # Any key can be dropped.
        named.append(_TRAEFIK)
    return named[0] if named else next(x for x in _LAYOUTS if x.signature <= spelled.keys())


def _fit_test(field: str) -> Check | None:
    return FITS.get("duration" if field in DURATIONS else field)


def _verified(step: KeyStep, values: Mapping[str, str]) -> KeyStep:
    """The step, with a check for each later value unless the first one fits its field."""
    fits = _fit_test(step.field)
    return step if not fits or fits(values[step.key]) else step._replace(check=fits)


def _by_name(own: Mapping[str, str], values: Mapping[str, str], taken: set[str]) -> list[KeyStep]:
    """Steps for the keys whose names suggest a field, best first."""
    plain = [names.squashed(name) for name in own]
    convention = next((x for x in _CONVENTIONS if any(map(x.marker.search, plain))), None)
    ranked = []
    for name, key in own.items():
        if key in taken or _HEADER_KEY.fullmatch(name):
            continue
        found = [(_verified(KeyStep(key, field), values), n) for field, n in names.meanings(name)]
        for step, rank in [each for each in found if not each[0].check][:1] or found:
            field, stamp = step.field, None
            if field == "duration":
                unit = names.unit_in(name) or _USUAL_UNITS.get(
                    name.lower(), convention and convention.unit
                )
                field = f"duration_{unit}" if unit else field
            elif field == "path" and not rank and _RELATIVE.fullmatch(values[key]):
                field, step = "relative_path", step._replace(check=None)
            elif field in TIMES:
                field = convention.stamped if convention and field == "time" else field
                stamp = parse_time(values[key][:64])
            order = stamp.resolution_us if stamp else 0, rank, "orig" not in name.lower()
            ranked.append((order, step._replace(field=field)))
    steps = [step for _, step in sorted(ranked, key=lambda each: each[0])]
    # Units are fields of their own, so only the best duration may stay.
    took = [step for step in steps if step.field in DURATIONS]
    best = [step for step in took if not step.check][:1] or took
    steps = [step for step in steps if step not in took or step in best]
    keys = {names.squashed(name): key for name, key in own.items()}
    if "date" in keys and "time" in keys:
        steps += [KeyStep(keys["date"], "day"), KeyStep(keys["time"], "hour", _TIME_OF_DAY.match)]
    return steps


def _from_the_envelope(
    values: Mapping[str, str], prefix: str, steps: list[KeyStep]
) -> list[KeyStep]:
    """Steps for a client or a duration that stands one level above the request's keys."""
    filled = {step.field for step in steps}
    missing = {f for group in (DURATIONS, ("client",)) if filled.isdisjoint(group) for f in group}
    above = prefix[:-1].rpartition(".")[0] + "." if prefix.count(".") > 1 else ""
    outer = {key[len(above) :]: key for key in values if prefix and key.startswith(above)}
    return [step for step in _by_name(outer, values, set()) if step.field in missing]


def _is_the_clients_host(step: KeyStep) -> bool:
    """A gateway may log both the host that was asked for and the one that it went on to."""
    return ("host", 0) in names.meanings(step.key.rpartition(".")[2])


def _is_the_shippers_host(step: KeyStep, method_key: str, spelled: Mapping[str, str]) -> bool:
    """Whether `host` was added by a log shipper, and names the machine that wrote the line."""
    if step.key != spelled.get("host"):
        return False
    return "sourcetype" in spelled or method_key.count(".") > step.key.count(".")


def _by_value(values: Mapping[str, str], prefix: str, steps: list[KeyStep]) -> Iterator[KeyStep]:
    """For a field that no name gave, a key whose value leaves little doubt."""
    filled = {step.field for step in steps if not step.check}
    taken = {step.key for step in steps if not step.check}
    for field in ("time", "status", "client", AGENT, "cache"):
        if filled & ({*TIMES} if field == "time" else {field}):
            continue
        keys = [key for key in values if key not in taken and IDENTIFIES[field](values[key])]
        if field == "time":  # An envelope's time will do.
            keys.sort(key=lambda key: not names.meanings(key.rpartition(".")[2]))
        else:
            keys = [
                k for k in keys if k.startswith(prefix) and names.may_hold(k[len(prefix) :], field)
            ]
        if keys:
            yield KeyStep(keys[0], field, IDENTIFIES[field])


def _header(name: str, layout: _Layout) -> str:
    pattern = _TRAEFIK_HEADER_KEY if layout is _TRAEFIK else _HEADER_KEY
    if match := pattern.fullmatch(name):
        return header_field(match[1])
    is_nginx = layout.keys is NGINX_VARIABLES and name.lower() not in NGINX_VARIABLES
    return nginx_field(name) if is_nginx and not names.meanings(name) else ""


def _key(name: str, values: Mapping[str, str]) -> str:
    """The key that the user means, with or without the envelope around it."""
    keys = [key for key in values if key.lower() == name or key.lower().endswith("." + name)]
    return min(keys, key=len, default="")


def _is_replaced(step: KeyStep, mapped: list[KeyStep]) -> bool:
    rivals = next((group for group in _RIVALS if step.field in group), (step.field,))
    return any(step.key == chosen.key or chosen.field in rivals for chosen in mapped)
