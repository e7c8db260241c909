import http.client
import re
import time

import pytest

from replaykit.errors import InputError
from replaykit.traffic.exchange import Flag, header
from tests.support.captures import LOGS, NOON_US, combined, read, read_files
from tests.support.programs import ROOT, free_port, require, serving

CUSTOM = (
    "$msec|$remote_addr|$scheme://$http_host$request_uri|$request_method $status $request_time "
    '"$http_user_agent" $upstream_addr sid=$cookie_sid "$content_type" "$request_body"'
)
JSON = (
    '{"msec":"$msec","remote_addr":"$remote_addr","request":"$request","status":$status,'
    '"request_time":$request_time,"http_user_agent":"$http_user_agent","cookie_sid":"$cookie_sid",'
    '"request_body":"$request_body","content_type":"$content_type"}'
)
AGENT = 'Agent "X" \\ é'
TARGET = '/a%2Fb?q="x"&r=\\'
BODY = b'{"note": "a\\"b\n"}'


@pytest.fixture(scope="module")
def nginx_logs(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("nginx"), free_port()
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    manual = (ROOT / "docs/guides/capturing.md").read_text()
    advised = re.search(r"(?s)```nginx\n(log_format.*?';)", manual)[1]
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
          {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
          log_format custom '{CUSTOM}'; log_format json escape=json '{JSON}';
          {advised}
          access_log off;
          server {{
            listen 127.0.0.1:{port};
            location / {{
              access_log combined.log; access_log custom.log custom; access_log json.log json;
              access_log advised.log replay;
              proxy_pass http://127.0.0.1:{port}/inner;
            }}
            location /inner {{ return 201; }}
          }}
        }}""")
    command = [require("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "error.log"]
    with serving(command, port):
        client = http.client.HTTPConnection("127.0.0.1", port)
        began = time.time()
        headers = {"User-Agent": AGENT.encode(), "Content-Type": "text/x"}
        headers["Cookie"] = "sid=s1; session=s2"
        # nginx has logged one request by the time that it answers the next.
        for target in (TARGET, "/inner"):
            client.request("POST", target, BODY, headers)
            client.getresponse().read()
        client.close()
        return folder, began, time.time()


@pytest.mark.parametrize(
    ("name", "log_format"),
    [
        ("combined.log", None),
        ("custom.log", CUSTOM),
        ("custom.log", f"log_format custom '{CUSTOM[:30]}'\n    '{CUSTOM[30:]}';"),
        ("json.log", None),
        ("json.log", f"log_format json escape=json '{JSON}';"),
    ],
)
def test_logs_of_a_real_nginx(nginx_logs, name, log_format):
    folder, began, ended = nginx_logs
    (exchange,), _ = read_files(folder / name, log_format=log_format)
    assert (exchange.method, exchange.target, exchange.status) == ("POST", TARGET, 201)
    assert (exchange.client, header(exchange.headers, "user-agent")) == ("127.0.0.1", AGENT)
    assert began - 1.1 <= exchange.start_us / 1e6 <= ended
    if name != "combined.log":
        assert (exchange.body, exchange.flags) == (BODY, Flag.FROM_LOG)
        assert header(exchange.headers, "cookie") == "sid=s1"


@pytest.mark.parametrize(
    ("name", "log_format"),
    [
        (
            "ingress-nginx.log",
            '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent '
            '"$http_referer" "$http_user_agent" $request_length $request_time [$a] [$b] '
            "$upstream_addr $upstream_response_length $upstream_response_time $upstream_status $id",
        ),
        (
            "apache-vhost.log",
            r'LogFormat "%v:%p %h %l %u %t \"%r\" %>s %O \"%{Referer}i\" \"%{User-Agent}i\"" vhost',
        ),
        (
            "envoy.log",
            '[%START_TIME%] "%REQ(:METHOD)% %REQ(X-ENVOY-ORIGINAL-PATH?:PATH)% %PROTOCOL%" '
            "%RESPONSE_CODE% %RESPONSE_FLAGS% %BYTES_RECEIVED% %BYTES_SENT% %DURATION% %RESP(X-T)% "
            '"%REQUEST_HEADER(X-FORWARDED-FOR)%" "%REQ(USER-AGENT):99%" "%REQ(X-REQUEST-ID)%" '
            '"%REQ(:AUTHORITY)%" "%UPSTREAM_HOST%"\\n',
        ),
    ],
)
def test_a_servers_own_format_string_reads_like_the_built_in(name, log_format):
    expected = read_files(LOGS / name)[0]
    assert read_files(LOGS / name, log_format=log_format)[0] == expected
    lines = (LOGS / name).read_text().splitlines(keepends=True)
    wrapped = "".join("2025-03-01T12:00:00Z stdout F " + line for line in lines)
    assert read(wrapped, log_format=log_format)[0] == expected


@pytest.mark.parametrize(
    ("log_format", "line"),
    [
        ("%{end:usec}t %D %m %U%q", f"{NOON_US + 750_000} 500000 GET /a?b=1"),
        (
            "[%{%d/%b/%Y %T}t.%{msec_frac}t %{%z}t] %{ms}T %r",
            "[01/Mar/2025 13:00:00.250 +0100] 500 GET /a?b=1 HTTP/1.1",
        ),
        (
            "%START_TIME(%Y/%m/%d %T.%3f%z)% %DURATION% %REQ(:METHOD)% %REQ(:PATH)%",
            "2025/03/01 12:00:00.250+0000 500 GET /a?b=1",
        ),
        (
            r"$msec\t${request_time}s\t$request_method $uri$is_args$args",
            "1740830400.750\t0.500s\tGET /a?b=1",
        ),
    ],
)
def test_times_and_split_targets(log_format, line):
    (exchange,), _ = read(line, log_format=log_format)
    assert (exchange.start_us - NOON_US, exchange.duration_us) == (250_000, 500_000)
    assert exchange.target == "/a?b=1"


def test_upstream_lists_do_not_shift_later_columns():
    line = "10.0.0.1:80, 10.0.0.2:80 : - 502, - : 200 GET /a 201"
    log_format = "$upstream_addr $upstream_status $request_method $request_uri $status"
    assert read(line, log_format=log_format)[0][0].status == 201


def test_useless_formats_are_explained():
    with pytest.raises(InputError, match="single quotes"):
        read(combined(), log_format=' -  [] ""')
    with pytest.raises(InputError, match="no line fits the log format"):
        read(combined(), log_format="$status|$request")


def test_the_format_that_the_manual_advises_needs_no_option(nginx_logs):
    (exchange,), account = read_files(nginx_logs[0] / "advised.log")
    assert (exchange.origin, header(exchange.headers, "cookie")) == (
        "http://127.0.0.1",
        "session=s2",
    )
    assert exchange.flags & Flag.BODY_MISSING
    assert (account.clock, account.warnings) == ({"resolution": "1ms", "logged_at": "end"}, [])
