"""Reading and writing YAML, with errors that point into the file.

To read, `nodes` parses text and keeps positions. `shapes` and `values` are the pieces from which a
grammar is declared, and `mistakes` shows an error without quoting a secret. `documents` reads
policies and incidents the same way.

To write, `dump` lays out a new file and `legend` heads it. `editing` changes an existing file, and
keeps its comments and layout.

For example, the shape `ListOf(Choice("gzip", "br"), or_one=True)` reads the node of `gzip` as
`("gzip",)`, and gives the JSON Schema for a word or a list of them. For `zip` it raises a
`Mistake` with that node's line.
"""
