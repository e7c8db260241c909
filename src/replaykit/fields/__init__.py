"""The values in requests and replies, whatever they are wrapped in.

A request is a tree. `tree.children` opens a text with the first of the `formats` that can read it,
and each child is opened in turn. The body `next=%2Forders%2F7` has these nodes:

    body                next=%2Forders%2F7
    form.next           /orders/7
    form.next>path.1    orders
    form.next>path.2    7

Each `Node` has an address, its span in its parent's text, and the escape that writes a value there.
`node.splice` therefore changes one value, or puts a placeholder in its place, and leaves every
other byte as it was.

A reply is read and never rewritten, so its values need no spans. They need a way to be found again
in another reply: an `Extractor`, which is what a workload writes under `capture`.

- `reply_values` lists a reply's whole values, each with its extractor. Positions in lists are
  wildcards, so that equal extractors make a column: `$.items[*].id`.
- `reply_values.inner_values` and `inside.nested_values` go into a value: the `code` parameter of a
  Location header, or a claim of a JWT. The second uses the request's tree, so a reply is opened as
  deeply as a request is.
- `extract` runs an extractor. Import checks each one on the captured reply with the code that
  replay will use.

The compilers in `protocols/` read other protocols' messages into the same tree.
"""
