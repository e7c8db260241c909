import json

import pytest

from replaykit.errors import InputError
from replaykit.traffic.exchange import Flag, header, to_bytes
from tests.support.captures import LOGS, NOON_US, combined, read, read_files

# Every fixture logs the same three requests: format, origin, resolution, what is stamped.
FIXTURES = {
    "nginx-combined.log": ("combined", "", "1s", "unknown"),
    "apache-vhost.log": ("combined", "https://shop.example", "1s", "unknown"),
    "ingress-nginx.log": ("ingress-nginx", "", "1s", "end"),
    "traefik.log": ("traefik", "", "1s", "start"),
    "envoy.log": ("envoy", "http://shop.example", "1ms", "start"),
    "istio.log": ("istio", "http://shop.example", "1ms", "start"),
    "haproxy.log": ("haproxy", "https://shop.example", "1ms", "start"),
    "aws-alb.log": ("aws-alb", "https://shop.example", "1us", "start"),
    "aws-elb.log": ("aws-elb", "https://shop.example", "1us", "start"),
    "iis.log": ("w3c", "", "1s", "end"),
    "cloudfront.log": ("cloudfront", "https://shop.example", "1s", "end"),
    "nginx.jsonl": ("nginx-json", "http://shop.example", "1ms", "end"),
    "istio.jsonl": ("envoy-json", "http://shop.example", "1ms", "start"),
    "traefik.jsonl": ("traefik-json", "https://shop.example", "1us", "start"),
    "caddy.jsonl": ("caddy", "https://shop.example", "1ms", "end"),
    "gcp-lb.jsonl": ("gcp-lb", "https://shop.example", "1us", "start"),
}
WRAPPERS = {
    "syslog": "<190>Mar  1 12:00:00 edge-1 web[12]: {}".format,
    "rsyslog": "2025-03-01T12:00:00.123456+00:00 edge-1 web: {}".format,
    "rfc5424": '<190>1 2025-03-01T12:00:00Z edge web 12 - [meta id="1"] {}'.format,
    "cri": "2025-03-01T12:00:00.123456789Z stdout F {}".format,
    "kubectl": "[pod/web-0/proxy] 2025-03-01T12:00:00.123456789Z {}".format,
    "compose": "\x1b[36mweb-1  |\x1b[0m {}".format,
    "docker": lambda line: json.dumps({"log": line + "\n", "stream": "stdout", "time": "x"}),
    "journal": lambda line: json.dumps({"_PID": "12", "MESSAGE": line}),
}


def lines(name):
    return (LOGS / name).read_text().splitlines()


def only(content, **options):
    (exchange,), _ = read(content, **options)
    return exchange


@pytest.mark.parametrize("name", FIXTURES)
def test_every_format_gives_the_same_requests(name):
    format_name, origin, resolution, logged_at = FIXTURES[name]
    exchanges, account = read_files(LOGS / name)
    assert [(e.start_us - NOON_US, e.method, e.target, e.status, e.flags) for e in exchanges] == [
        (0, "GET", "/products?q=red%20lamp", 200, Flag.FROM_LOG),
        (10_000_000, "POST", "/api/cart", 201, Flag.FROM_LOG | Flag.BODY_MISSING),
        (20_000_000, "GET", "/products/42", 404, Flag.FROM_LOG),
    ]
    agent = (("User-Agent", "Mozilla/5.0 (X11; Linux x86_64)"),)
    assert {(e.client, e.origin, e.headers, e.user) for e in exchanges} == {
        ("203.0.113.7", origin, agent, "")
    }
    durations = [-1] * 3 if format_name == "combined" else [250_000, 2_000_000, 4000]
    assert [e.duration_us for e in exchanges] == durations
    assert (account.formats, account.left_out) == ([format_name], {})
    assert (account.clock["resolution"], account.clock["logged_at"]) == (resolution, logged_at)
    assert read_files(LOGS / name, format=format_name.upper())[0] == exchanges


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("name", FIXTURES)
def test_wrapped_lines_among_other_output_read_alike(name, wrapper):
    exchanges, account = read("".join(WRAPPERS[wrapper](x) + "\n" for x in [*lines(name), "bye"]))
    assert exchanges == read_files(LOGS / name)[0]
    assert account.left_out == {"unrecognized_line": 1}


def test_lines_split_by_a_runtime_are_rejoined():
    line = combined(f"GET /{'a' * 20_000} HTTP/1.1")
    first, rest = line[:16_384], line[16_384:]
    time = "2025-03-01T12:00:00Z"
    cri = f"{time} stdout P {first}\n{time} stderr F oops\n{time} stdout F {rest}"
    docker = "".join(json.dumps({"log": x, "stream": "stdout"}) + "\n" for x in (first, rest))
    assert only(cri).target == only(docker).target == "/" + "a" * 20_000


@pytest.mark.parametrize(
    ("request_line", "reason"),
    [
        ("", "no_request"),
        ("-", "no_request"),
        ("hello", "not_http_request"),
        (r"\x16\x03\x01 /\x00", "not_http_request"),
        ("PRI * HTTP/2.0", "not_http_request"),
        ("CONNECT mail.example:25 HTTP/1.1", "connect_tunnel"),
    ],
)
def test_what_is_no_request_is_counted(request_line, reason):
    exchanges, account = read(combined(request_line) + combined())
    assert ([e.line for e in exchanges], account.left_out) == ([2], {reason: 1})


@pytest.mark.parametrize(
    ("request_line", "origin", "target"),
    [
        ("GET /a b/c d HTTP/1.1", "", "/a%20b/c%20d"),
        (r"GET /caf\xC3\xA9\xFF?q=\x22%2f\x5C HTTP/1.1", "", '/caf%C3%A9%FF?q="%2f\\'),
        (r"GET /a\x0D\x0AX:1 HTTP/1.1", "", "/a%0D%0AX:1"),
        ("GET HTTP://u:p@Other.example:80?x HTTP/1.1", "http://other.example", "/?x"),
        ("GET //other.example/x HTTP/1.1", "", "//other.example/x"),
        ("GET /old", "", "/old"),
        ("OPTIONS * HTTP/1.1", "", "*"),
    ],
)
def test_unusual_targets(request_line, origin, target):
    exchange = only(combined(request_line))
    assert (exchange.origin, exchange.target) == (origin, target)


def test_quotes_in_the_agent_follow_each_servers_rule():
    envoy = lines("envoy.log")[0].replace("Mozilla/5.0 (X11; Linux x86_64)", 'a "b" "c" d')
    traefik = combined(agent='a "b" c', tail=' 1 "r" "http://x" 5ms').replace('"b" c', '"b"c')
    for line, agent, guesses in [
        (combined(agent=r"a \x22b\x22 \x5C"), 'a "b" \\', 0),
        (combined(agent=r"a \"b\" \\"), 'a "b" \\', 0),
        (traefik, 'a "b"c', 1),
        (envoy, 'a "b" "c" d', 1),
    ]:
        (exchange,), account = read(line)
        assert header(exchange.headers, "user-agent") == agent
        assert account.caveats["ambiguous_quotes"] == guesses
    assert only(envoy).origin == "http://shop.example"


def test_a_logged_header_cannot_hold_a_line_break():
    assert only(combined(agent=r"a\x0D\x0AX: 1")).headers == (("User-Agent", "a  X: 1"),)


@pytest.mark.parametrize(
    ("client", "tail", "expected"),
    [
        ("10.0.0.2, 198.51.100.9, 10.0.0.1", "", "198.51.100.9"),
        ('"10.0.0.2, 10.0.0.3" 10.0.0.1', "", "10.0.0.2"),
        ("10.0.0.1", ' "198.51.100.9, 192.0.2.1"', "198.51.100.9"),
        ("10.0.0.1", ' "2001:db8::1"', "2001:db8::1"),
        ("10.0.0.1", ' "-"', "10.0.0.1"),
        ("10.0.0.1 - [198.51.100.9]", "", "198.51.100.9"),
        ("::ffff:198.51.100.9", "", "198.51.100.9"),
        ("web-0 proxy 198.51.100.9", "", "198.51.100.9"),
    ],
)
def test_the_client_is_the_end_user(client, tail, expected):
    assert only(combined(client=client, tail=tail)).client == expected


def test_user_with_a_space_and_the_common_format():
    exchange = only('::1 - ann lee [01/Mar/2025:14:00:00 +0200] "GET / HTTP/1.0" 304 -')
    assert (exchange.user, exchange.start_us, exchange.version) == ("ann lee", NOON_US, "1.0")


@pytest.mark.parametrize(("name", "logged_at"), [("nginx", "end"), ("apache", "start")])
def test_the_user_can_say_who_wrote_a_combined_log(name, logged_at):
    assert read(combined(), format=name)[1].clock["logged_at"] == logged_at


def test_alb_with_new_columns_no_version_and_bare_ipv6():
    line = lines("aws-alb.log")[0].replace(" HTTP/1.1", " ").replace("203.0.113.7", "2001:db8::7")
    exchange = only(line + ' TID_1 "-" "-" "-"')
    assert (exchange.client, exchange.target) == ("2001:db8::7", "/products?q=red%20lamp")


def test_cloudfront_hits_and_one_layer_of_encoding_without_the_header():
    line = lines("cloudfront.log")[2].replace("/products", "/a%252Fb%2525").replace("Miss", "Hit")
    exchange = only(line + "\tTLSv1.3\tX\tHit\tHTTP/2.0\t-\t-")
    assert (exchange.target, exchange.version) == ("/a%2Fb%25?q=red%20lamp", "2")
    assert exchange.flags & Flag.FROM_CACHE


def test_w3c_columns_may_change():
    text = "#Fields: date time cs-method cs-uri-stem cs(Cookie)\n"
    text += "2025-03-01 12:00:00 GET /a a=b+;+c=d\n"
    text += "#Date: 2025-03-01 00:00:00\n#Fields: cs-uri-stem time cs-method\n/b 12:00:01 PUT\n"
    first, second = read(text)[0]
    assert first.headers == (("Cookie", "a=b+; c=d"),)
    assert (second.method, second.target, second.start_us) == ("PUT", "/b", NOON_US + 1_000_000)
    assert only(lines("iis.log")[2]).duration_us == 250_000


def test_envoy_connection_records_and_writes_with_no_body():
    tcp = '[2025-03-01T12:00:00.000Z] "- - -" 0 - 1 2 3 - "-" "-" "-" "-" "10.1.0.5:6379"\n'
    (exchange,), account = read(tcp + lines("envoy.log")[1].replace(" 17 ", " 0 "))
    assert (exchange.flags, account.left_out) == (Flag.FROM_LOG, {"no_request": 1})


def test_haproxy_cut_urls_escapes_and_local_time():
    line = lines("haproxy.log")[0]
    text = line[:-14] + "\n" + line.replace("/products", "/a#22b")
    (exchange,), account = read(text, timezone="Europe/Berlin")
    assert (exchange.target[:4], exchange.start_us) == ('/a"b', NOON_US - 3600 * 10**6)
    assert (account.left_out, account.warnings) == ({"truncated_line": 1}, [])
    assert "--timezone" in read(line)[1].warnings[0]


def test_json_arrays_and_indented_objects():
    entries = [json.loads(line) for line in lines("gcp-lb.jsonl")]
    expected = read_files(LOGS / "gcp-lb.jsonl")[0]
    assert read(json.dumps(entries, indent=2))[0] == expected
    assert read("\n".join(json.dumps(entry, indent=2) for entry in entries))[0] == expected
    exchanges, account = read(json.dumps(entries)[:-30])
    assert exchanges == expected[:2] and "truncated" in account.warnings[0]


def test_caddy_console_format_and_other_units():
    entry = json.loads(lines("caddy.jsonl")[1]) | {"duration": "1m2.5s"}
    del entry["ts"]
    line = f"2025/03/01 12:01:02.500\tINFO\thttp.log.access\thandled request\t{json.dumps(entry)}"
    assert only(line).start_us == NOON_US
    assert only(json.dumps(entry | {"ts": NOON_US * 1000, "duration": 5000})).duration_us == 5


def test_field_map_reads_nested_keys_and_wins_over_usual_ones():
    entry = {"t": NOON_US // 1000 + 40, "r": {"Verb": "PUT", "to": "/x"}, "ms": 40, "sid": "s1"}
    field_map = {"end": "t", "method": "r.verb", "url": "r.to", "duration_ms": "ms"}
    field_map |= {"cookie.session": "sid", "header.x-tenant": "status"}
    exchange = only(json.dumps(entry | {"url": "/no", "status": 418}), field_map=field_map)
    assert exchange[:7] == (NOON_US, 1, 40_000, "", "", "PUT", "/x")
    assert exchange.headers == (("X-Tenant", "418"), ("Cookie", "session=s1"))
    with pytest.raises(InputError, match="unknown field"):
        read("{}", field_map={"verb": "x"})
    with pytest.raises(InputError, match="keys that the field map names"):
        read('{"a": 1}\n', field_map=field_map)


def test_json_guesses_are_said():
    (exchange,), account = read('{"method": "GET", "path": "/", "duration": 12}')
    assert (exchange.duration_us, account.caveats) == (12_000, {"time_missing": 1})
    assert any("unit of its durations" in warning for warning in account.warnings)


def test_json_that_nginx_escaped_badly():
    line = b'{"time_local":"01/Mar/2025:12:00:00 +0000","request":"GET / HTTP/1.1","http_x_a":"%s"}'
    assert to_bytes(only(line % b"\xff\\\\x41").headers[0][1]) == b"\xff\\x41"
    assert only(line % rb"\x22q\x22").headers == (("X-A", '"q"'),)


def test_an_unknown_layout_is_guessed_aloud_but_not_beside_a_known_one():
    line = '[01/Mar/2025:12:00:00 +0000] 198.51.100.9 TLSv1.3 "GET /a HTTP/1.1" 200 5\n'
    error = '2025-03-01 12:00:00 [error] 7#7: timed out, request: "GET /a HTTP/1.1"\n'
    (exchange,), account = read(error + line)
    assert (exchange.client, exchange.status, exchange.start_us) == ("198.51.100.9", 200, NOON_US)
    assert account.caveats == {"layout_guessed": 1} and "--log-format" in account.warnings[0]
    exchanges, account = read(combined() + error + line)
    assert len(exchanges) == 1 and "first at line 3" in account.warnings[0]


def test_a_logged_upgrade_is_taken_for_a_websocket():
    (exchange,), account = read(combined().replace(" 200 ", " 101 "))
    assert header(exchange.headers, "upgrade") == "websocket" and exchange.flags & Flag.ENDLESS
    assert account.caveats == {"websocket_guessed": 1}


WHO = "203.0.113.9 - - [01/Mar/2025:12:00:00 +0000] "
HAPROXY = "203.0.113.9:4000 [01/Mar/2025:12:00:00.000] web app/one "
IIS = "2025-03-01 12:00:00 10.0.0.1 GET /a - 80 - 203.0.113.9 "
# Layouts that people make from the defaults. Each line is GET /a from one client, answered 404.
ADAPTED = {
    "a duration before the headers": WHO + '"GET /a HTTP/1.1" 404 5 3413 "-" "Agent/1"',
    "a bare dash for the referer": WHO + '"GET /a HTTP/1.1" 404 5 - "Agent/1" 7 - - 0ms',
    "a labelled forwarded address": WHO.replace("203.0.113.9", "10.0.0.1")
    + '"GET /a HTTP/1.1" 404 5 "-" "Agent/1" X-Forwarded-For="203.0.113.9"',
    "a fragment": WHO + '"GET /a#top HTTP/1.1" 404 5 "-" "Agent/1"',
    "a column before the timers": HAPROXY
    + 'shop.example 0/0/0/1/1 404 5 - - ---- 1/1/0/0/0 0/0 {Agent/1} "GET /a HTTP/1.1"',
    "columns before the request": HAPROXY
    + '0/0/0/0/0/1/1 404 5 - - ---- 1/1/0/0/0 0/0 TLSv1.3 {Agent/1} id-7 "GET /a HTTP/1.1"',
    "old IIS without its header": IIS + "Agent/1 404 0 0 15",
    "all of IIS's columns without the header": "2025-03-01 12:00:00 W3SVC1 WEB 10.0.0.1 GET /a - "
    "80 - 203.0.113.9 HTTP/1.1 Agent/1 - - shop.example 404 0 0 123 456 15",
    "IIS behind a proxy": IIS.replace("203.0.113.9", "10.0.0.2")
    + "Agent/1 - 404 0 0 5 203.0.113.9",
    "advanced IIS logging": "#Fields: date-local time-local cs-method cs-uri-stem c-ip "
    'cs(User-Agent) sc-status TimeTakenMS\n2025-03-01 12:00:00.015 GET /a "203.0.113.9" "Agent/1" '
    "404 15",
    "quoted cells and no scheme": "#Fields: date time c-ip cs-method cs-uri cs(User-Agent) "
    'sc-status\n"2025-03-01" "12:00:00" "203.0.113.9" "GET" "shop.example/a" "Agent/1" "404"',
    "a host that is none": "2025-03-01T12:00:00.000000Z lb 203.0.113.9:4000 10.0.0.1:80 0 0 0 404 "
    '404 0 5 "GET http://${x}:80/a HTTP/1.1" "Agent/1" - -',
}


@pytest.mark.parametrize("name", ADAPTED)
def test_adapted_layouts(name):
    exchange = only(ADAPTED[name] + "\n")
    assert (exchange.method, exchange.target, exchange.status) == ("GET", "/a", 404)
    assert (exchange.client, header(exchange.headers, "user-agent")) == ("203.0.113.9", "Agent/1")
    assert 0 <= exchange.start_us - NOON_US < 1_000_000


def test_haproxy_in_the_common_format_has_its_own_escapes():
    tail = '"" "" 4000 357 "web" "app" "one" 0 0 0 4 40 ---- 1 1 0 0 0 0 0 "" "" \n'
    (exchange,), account = read(WHO + '"GET /a?b=#22c#22 HTTP/1.1" 200 5 ' + tail)
    assert (exchange.target, exchange.duration_us) == ('/a?b="c"', 40_000)
    assert (account.formats, account.clock["logged_at"]) == (["haproxy"], "start")


@pytest.mark.parametrize("rest", ['"-" "Mozilla/5.0 (cut', '"https://shop.example/"', '"http'])
def test_a_line_that_stops_after_its_status_is_still_a_request(rest):
    exchanges, account = read(f'{WHO}"GET /a HTTP/1.1" 200 5 {rest}\n' + combined())
    assert [exchange.target for exchange in exchanges][:1] == ["/a"]
    assert account.caveats == {"columns_missing": 1}


def test_a_probe_for_another_protocol_is_no_request():
    exchanges, account = read(combined("OPTIONS / RTSP/1.0") + combined())
    assert (len(exchanges), account.left_out) == (1, {"not_http_request": 1})


def test_a_guess_does_not_take_a_size_for_the_status():
    exchange = only('[01/Mar/2025:12:00:00 +0000] 203.0.113.9 TLSv1.2 "GET /\\"a HTTP/1.1" 236\n')
    assert (exchange.target, exchange.status) == ('/"a', 0)


@pytest.mark.parametrize(
    "page",
    [
        lambda lines: {"events": [{"timestamp": 1, "message": line} for line in lines]},
        lambda lines: {"hits": {"hits": [{"_source": {"message": line}} for line in lines]}},
    ],
)
def test_a_page_of_search_results(page):
    found = page([combined("GET /a HTTP/1.1"), combined("GET /b HTTP/1.1")])
    exchanges, _ = read(json.dumps(found, indent=2))
    assert [exchange.target for exchange in exchanges] == ["/a", "/b"]
