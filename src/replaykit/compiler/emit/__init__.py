"""The last stage of an import: from sanitized requests to the workload's files.

There is one model of a step (`steps`), and it is written in one of two forms:

- `inline` makes a step of each request, and a chain of each session.
- `timeline/` makes a step of each endpoint, and a row of each request. What differs between the
  requests of a step becomes a slot, which its rows fill.

Both take the order of requests from `precedence`, and what a session began with from `sessions`.
`declarations` writes placeholders as references, and collects the sections that those need. `setup`
adds logins and records. `document` puts the sections together, and has `repeats` write shared
headers once. After the final scan, `delivery` writes or merges the files that `output` names.
`explain/` has the warnings and the reports.

For example, a session creates an order on line 4 of the capture, and then reads it. The second
request's path holds a link to line 4, so the first step gains `capture: {id: {json: $.id}}`. A
chain names the step that the value comes from:

    http: GET /orders/<<got.create_order.id>>

In a timeline that step is sent many times, so the row has to name the line:

    http: GET /orders/<<row.order>>
    {"step": "get_order", "row": {"order": {"got": "id", "line": 4}}, "after": 4}
"""
