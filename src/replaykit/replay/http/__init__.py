"""HTTP of any version, with no I/O. A step is compiled once, to a request and a reply handler.

`request.RequestTemplate` lays a request out as the bytes of HTTP/1.1, with gaps for what differs
between sessions. `headers` resolves the layers of headers, `body` and `submit` compile the body,
and `encoding` makes each value safe for its place. HTTP/2 and exports split those bytes again.

`reply.ReplyHandler` is given a reply's head, as one block of bytes (`head`), and its body. It
stores `cookies`, asks `until` whether a poll must go on, checks the status and the media type, runs
the step's other checks (`expect`), and then its extractors. The body is parsed at most once, and
only if one of those asks for it.

For example, `GET /cart/<<got.new_cart.id>>` with `expect: {status: 200, outline: [$.items]}` is
laid out as `GET `, the target, the fixed header lines and a gap for the session's cookies. Its
handler compares the status, and parses the JSON to look for `items`. Without `outline`, the body
would only be counted.
"""
