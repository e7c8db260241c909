"""One module for each format that a body or a value can have.

A format is a subclass of `base.Format` in a module of this folder, where `registry.py` finds it.
It has to do one thing: open a text into the values in it, each with its span and the way to write
another value there. docs/architecture.md has a whole example, for bodies of `name: value` lines.
Its `body_fields` opens `ticket: abc` into a node for the name, and one for the value with the
address `lines.ticket`.

With that, requests in the format are sanitized and spliced, and values in replies are linked:
`{body: true, inside: "lines.ticket"}` runs the same method at replay. Text outside the nodes is
written as it was captured, so a format must decline a text that it cannot read whole.

A format may do more, where there is a faster way or a notation that users already know:

| Method | Gives | Example |
|---|---|---|
| `reply_values` | A reply's values, from a real parser | `{json: "$.items[*].id"}` |
| `source` | The code that runs those extractors | |
| `inner_values` | The values inside one value | `url_param: code`, `decode: [jwt]` |
| `reveal` | What the encoding hides from a search for a word | The text under base64 |
| `page` | The HTML in a partial update | JSF's `<partial-response>` |

A `Framing` is a format that sockets use. It also says where a message's JSON lies, and which
message answers it.

A text that no format opens is a leaf. A body that should have had a structure and has none is
marked as binary, and is withheld.
"""
