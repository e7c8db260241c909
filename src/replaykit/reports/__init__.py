"""Shows results to people and to CI systems. Reports are made from stored results alone.

- `run/` reports on one run or comparison, in every format. `terminal` prints it at a run's end.
- `capacity`, `diagnosis`, `experiment`, `history`, `incidents` and `shrink` each report on the
  command of that name, or on `regress`.
- `export/` writes a workload as a HAR file or a packet capture.

They are built from `text` (facts, tables and safe text), `plots` (SVG charts) and `page` (the frame
of each HTML file in `templates/`).

A step's name or a failure's message may hold anything, so each format escapes all text. For example
the step `=cmd|x` is written `'=cmd|x` in CSV, where it would be a formula, and `=cmd\\|x` in
Markdown, where it would end a cell.
"""
