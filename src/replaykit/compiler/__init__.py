"""From captures to a workload, in five stages that `pipeline` runs in order.

1. `index` reads the capture several times. It finds sessions, routes and shapes, counts the people
   who send each value, and fills a `CaptureTable` with what requests and replies hold.
2. `infer` turns that into a `Plan`: a rule for each field, the logins and the kinds of record.
3. `apply` rewrites each request by the plan. Its result is a `Draft`, whose values are either
   sanitized text or placeholders.
4. `emit` writes drafts as chains or as a timeline, and writes the steps of set-up.
5. The final scan searches the text for anything that was hidden, and then the files are written.

Take `GET /orders/8142` in a capture of 200 people. The index notes that the third segment is a
value, and that replies to `GET /orders` and `POST /orders` hold such values. Inference makes it
the key `order.id`. Applying that gives a link for the orders that the capture made, and a record
for the older ones. The timeline shows one step, `GET /orders/<<row.id>>`, with the share of each.

The stages read the capture in batches. A log's batch is taken in columns, with one decision for
each distinct value: `index/part_columns.py` makes the columns, and `apply/logged.py` says how.

Three words recur. A *line* is an exchange's number among those that were kept, from 1. A *crowd* is
enough people (`CROWD`) that a value which they all send is not personal. A *shape* is a route
together with the operation that a query or a body names, such as a GraphQL operation.

A protocol takes part through its `ProtocolCompiler` (`protocol.py`), which `compilers.py` finds in
the registry. `http/` is HTTP's, and `messages.py` is the base for request and reply protocols.
"""
