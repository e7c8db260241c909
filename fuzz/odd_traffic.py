"""Random HAR files and access logs: well formed, and full of what clients should not send."""

import base64
import gzip
import json
import uuid
from datetime import UTC, datetime
from urllib.parse import quote, quote_plus

from replaykit.traffic.exchange import to_bytes

METHODS = ["GET"] * 4 + ["POST"] * 5 + "PUT PATCH DELETE HEAD OPTIONS M-SEARCH PROPFIND".split()
NAMES = """
    id user_id q page sort token password username email name csrf_token query variables next
    items data type created_at code session phone url key file ID a.b a[b] a[] 0 007 true null ~ -
    _ << <<x>> <<row.id>> >> $ref @type * ? # % é 名前 😀 \udcff ß İ ² none row got line step = : &
""".split()
NAMES += ["", " ", "a b", "n" * 300, "n" * 1100]  # fmt: skip
TEXTS = r"""
    1 0 -1 -0 007 1.50 1e5 1E+400 -1e-400 9007199254740993 18446744073709551616 NaN true null NO ~
    price asc list 1:30 0x1f 1_000 2025-03-01 2025-03-01T12:00:00Z 9999-12-31T23:59:59Z 0001-01-01
    1740830400 1740830400123 << <<>> <<< <<input.x>> >> < <b> ${x} {{x}} %s % %zz %00 %2F %2e %2e%2e
    . .. / // /a/b ?a=1 a&b=c a=b + \ \\ \n " ' '' ` # : - * & ! | > @ [ ] { } , ; [] {} [1] {"a":1}
    é ß İ ǅ ٣٤٥ ²³ １２３４５６ 名前 😀 a@b.example jane.doe@mail.example +442079460123 192.0.2.7
    4111111111111111 https://shop.example https://shop.example/a?b=c#d http://[::1]:99999/ http://[
    https://u:p@other.example/x data:text/plain;base64,aGk= eyJhbGciOiJub25lIn0.eyJzdWIiOjF9.
    eyJhIjoxfQ== aGVsbG8gd29ybGQgYWdhaW4= ord_12345 !!str &a *a --- ...
""".split()
TEXTS += [
    "", " ", "  a", "a ", "a b", "a: b", "a #b", "\t", "\n", "a\nb\n", " a\n b", "\r\n", "\r", "\0",
    "\x1b", "\x7f", "\x85", "\xa0", "\u2028", "\ufeff", "\ufffd", "\uffff", "\ue000", "\U0010ffff",
    "\udc80", "\udcff\udcfe", "\ud83d", "e\u0301", "9" * 400, "9" * 5000, "word " * 60,
    "Jane Doe", "Bearer abc", "Basic YTpi", "Basic !", "query { a(b: 1) { c } }",
]  # fmt: skip
NUMBERS = ["0", "-0", "7", "42", "1.50", "1e5", "1E+400", "-1e-400", "2" * 20, "9" * 5000, "12345"]
HEADERS = """
    Accept accept Authorization X-Api-Key X-Request-Id Referer Origin If-None-Match Range Cookie
    X-CSRF-Token Idempotency-Key X-Forwarded-For X-Forwarded-Host traceparent Content-Encoding
    Content-Type User-Agent x_y X.Y 1 null true ~ * ! ' # %a `a |a &a Date
""".split()
STATUSES = [200] * 8 + [201, 204, 206, 301, 302, 304, 401, 404, 429, 499, 500, 0, 100, 101, 999]
HOSTS = ["shop.example"] * 9 + ["api.shop.example:8443", "192.0.2.1", "[2001:db8::1]", "é.example"]


class OddTraffic:
    """Names and values come from small pools, so that requests share routes and link up."""

    def __init__(self, random):
        self.random, self.pick = random, random.choice
        ids = [str(random.randrange(10**9)), random.randbytes(16).hex()]
        ids.append(str(uuid.UUID(bytes=random.randbytes(16), version=4)))
        self._names = [*random.sample(NAMES, 4), *random.sample(NAMES[:24], 3)]
        self._texts = [*random.sample(TEXTS, 6), *ids, self.pick(TEXTS) + self.pick(TEXTS + ids)]
        self._headers = random.sample(HEADERS, 4)

    def _some(self, make, most=3):
        return [make() for _ in range(self.random.randrange(most + 1))]

    def _name(self):
        return self.pick(self._names)

    def _text(self):
        return self.pick(self._texts)

    def _encoded(self, text):
        data = to_bytes(text.replace("\ud83d", ""))
        return self.pick([quote_plus(data), quote_plus(data), quote(data), text])

    def _pairs(self):
        def pair():
            equals = self.pick("=========") * (self.random.random() > 0.05)
            return self._encoded(self._name()) + equals + self._encoded(self._text())

        return "&".join(self._some(pair))

    def target(self):
        segments = self._some(lambda: self.pick(["api", "items", self._encoded(self._text())]))
        return "/" + "/".join(segments) + self.pick(["", "", "?" + self._pairs()])

    def json(self, depth=0):
        """As text, so that keys can repeat and numbers keep their spelling."""
        kind = self.random.randrange(7 if depth == 0 else 0, 10 if depth < 3 else 6)
        if kind < 3:
            return json.dumps(self._text(), ensure_ascii=kind == 0)
        if kind < 6:
            return self.pick([*NUMBERS, "null", "true", self._texts[6]])
        if kind == 6:
            return json.dumps(self.json(depth + 1))
        if kind == 7:
            return "[" + ",".join(self._some(lambda: self.json(depth + 1))) + "]"
        members = self._some(lambda: f"{json.dumps(self._name())}:{self.json(depth + 1)}")
        return "{" + ",".join(members) + "}"

    def _multipart(self):
        def part():
            file = self.pick(["", f'; filename="{self._text()}"\r\nContent-Type: {self._text()}'])
            head = f'Content-Disposition: form-data; name="{self._name()}"{file}'
            return f"--edge\r\n{head}\r\n\r\n{self._text()}\r\n"

        return "".join(self._some(part)) + "--edge--\r\n"

    def _markup(self):
        name, text = self._name(), self._text()
        return f'<a href="{self.target()}"><input name="{name}" value="{text}"/>{self._text()}</a>'

    def body(self):
        media_type, make = self.pick(
            [("application/json", self.json)] * 4
            + [("application/x-www-form-urlencoded", self._pairs)] * 2
            + [
                ("multipart/form-data; boundary=edge", self._multipart),
                (self.pick(["text/html", "application/xml"]), self._markup),
                ("text/csv", lambda: f"{self._name()},b\n{self._text()},{self._text()}\n"),
                (self.pick(["text/plain", "application/graphql", ""]), self._text),
            ]
        )
        return media_type, make()

    def _cookie(self):
        return f"{self._name()}={self._text()}"

    def headers(self):
        headers = self._some(lambda: (self.pick(self._headers), self._text()))
        if cookies := self.pick([[], self._some(self._cookie)]):
            headers.append(("Cookie", "; ".join(cookies)))
        return headers

    def _request(self):
        method, headers = self.pick(METHODS), self.headers()
        request = {"method": method, "url": f"https://{self.pick(HOSTS)}{self.target()}"}
        if method.startswith("P") or self.random.random() < 0.05:
            media_type, text = self.body()
            request["postData"] = {"mimeType": media_type, "text": text}
            if self.random.random() < 0.1:
                packed = base64.b64encode(gzip.compress(text.encode(errors="replace"), mtime=0))
                request["postData"] |= {"text": packed.decode(), "encoding": "base64"}
                headers.append(("Content-Encoding", "gzip"))
        return request | {"headers": _listed(headers)}

    def _response(self):
        media_type, text = self.body()
        extras = [("Set-Cookie", self._cookie()), ("Location", self.target())]
        extras += [("ETag", self._text()), (self.pick(self._headers), self._text())]
        headers = [("Content-Type", media_type), *self._some(lambda: self.pick(extras), 2)]
        return {
            "status": self.pick(STATUSES),
            "headers": _listed(headers),
            "content": {"text": text},
        }

    def _visits(self):
        """A moment and a client for each request. Over 20 clients make a timeline."""
        clients, at = self.pick([1, 1, 6, 22]), 1_740_830_400.0
        for number in range(clients + self.random.randrange(8)):
            at += self.pick([0, 0.001, 0.05, 0.05, 1, 3, 3, 2000])
            yield datetime.fromtimestamp(at, UTC), f"198.51.100.{number % clients + 1}"

    def har(self):
        entries = [
            {
                "startedDateTime": moment.isoformat(),
                "time": self.pick([0, 10, 10, 10, 5000, -1, 1e12]),
                "_clientAddress": client,
                "request": self._request(),
                "response": self._response(),
            }
            for moment, client in self._visits()
        ]
        return json.dumps({"log": {"entries": entries}}).encode()

    def _text_line(self, moment, client):
        target, referer, agent = map(_as_nginx_logs, (self.target(), self._text(), self._text()))
        request = f'"{self.pick(METHODS)} {target} HTTP/1.1" {self.pick(STATUSES):03} 5'
        return f'{client} - - [{moment:%d/%b/%Y:%T} +0000] {request} "{referer}" "{agent}"'

    def _json_line(self, moment, client):
        record = {
            "time": moment.isoformat(),
            "remote_addr": client,
            "method": self.pick(METHODS),
            "request_uri": self.target(),
            "host": self.pick(HOSTS),
            "status": self.pick(STATUSES),
            "request_body": self.pick(["", self.body()[1]]),
        }
        headers = {f"http_{name.lower().replace('-', '_')}": text for name, text in self.headers()}
        return json.dumps(record | headers)

    def log(self):
        line = self.pick([self._text_line, self._json_line])
        return "".join(line(*visit) + "\n" for visit in self._visits()).encode()


def _listed(headers):
    return [{"name": name, "value": value} for name, value in headers]


def _as_nginx_logs(text):
    data = to_bytes(text.replace("\ud83d", ""))
    return "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\x{b:02X}" for b in data)
