"""HTTP Archive (HAR) files, as browsers and proxies export them.

A HAR is one JSON document with a list of entries. It is an exporter's account of the traffic and
not the bytes that were sent, so this package's work is to get back to those bytes.

`reader` streams the entries, so that a large file is never held whole. `entry` makes an `Exchange`
of each, with `headers` and `bodies`, and `websocket` adds the messages of a socket. They all read
members through `loose`, since any member may be absent, null or of another type. Last, `gaps` fills
in what browsers leave out, such as the bytes of an upload (`uploads`), and counts each guess.

For example, Chrome exports a form that was posted over HTTP/2:

    {"request": {"method": "POST", "url": "https://shop.example/cart",
                 "headers": [{"name": ":authority", "value": "shop.example"}],
                 "postData": {"params": [{"name": "q", "value": "red lamp"}]}}, ...}

The exchange has the origin `https://shop.example` and the target `/cart`. `:authority` becomes a
`host` header, and the body is rebuilt as `q=red+lamp`, with a Content-Type that says so.
"""
