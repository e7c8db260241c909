"""The workload file, from its YAML to the frozen `model.Workload` that everything else reads.

`load.parse_workload` goes through these rooms, and a mistake in any of them names its line:

1. `syntax/` parses the text into nodes that keep their positions and spellings.
2. `grammar/` declares every key and its type, and builds the `model` from the nodes. The JSON
   Schema comes from the same declarations. `steps/` has HTTP's keys, and the base of the others'.
3. `checks/` makes sure that every reference has a source, in an earlier step or a section.
4. `implied/` writes out on each step the headers that the file says once, or leaves to the browser.

Then `digest` hashes what is sent and expected, so that runs of one workload can be compared.

For example, in

    - step: get_order
      http: GET /orders/<<got.create_order.id|url>>

the path becomes a `template.Template` of the text `/orders/` and one reference, with one of the
`filters`. The checks refuse it unless an earlier step `create_order` extracts an `id`. Nothing is
substituted here: replay does that.

Data beside the file is read only when it is needed: rows by `timeline/`, and CSV files by `tables`.
`options` combines load options within the workload's bounds, `walk` lists every value, and
`review/` has inspect, lint and diff.
"""
