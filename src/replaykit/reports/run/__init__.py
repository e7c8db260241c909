"""The report on one run, in each format.

`summary` and `fidelity` decide what is said, as plain facts and tables. `html`, `markdown`, `junit`
and `spreadsheets` only lay those out and escape them, so the formats cannot disagree. `charts` and
`strips` draw the page's figures. To add a format, write a `render` and list it in `formats`.

For example, `summary` makes the table of steps once. `markdown` writes it between bars for a pull
request, and `html` writes the same cells into a page.
"""
