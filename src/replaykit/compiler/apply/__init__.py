"""The stage that rewrites each request by the plan, in time order.

`batches.py` drives it. `stage.py` takes one request: the protocol's compiler splits it into parts,
and gives each value to `rewriter.py`, which asks these in turn:

1. The user's policy. `directed.py` has its `link` and `generate` rules, and `seeds.py` has `map`.
2. The plan (`planned.py`): is the value a record's key, or a cursor?
3. The correlator: did an earlier reply give it, or did the client generate it?
4. The sanitizer, which keeps it or gives it a stand-in.

Take `POST /orders/8142/notes` with `{"text": "Call Ann", "kind": "internal"}`. The plan knows that
line 12 made order 8142, so the segment becomes a link to that reply. Nothing gave `Call Ann`, and
only one person sent it, so it gets a stand-in. A crowd sent `internal`, so it stays. The result is
a `Request`, which goes to the builder of chains or of the timeline.

`example.py` completes a log's requests from an example HAR. `journal.py` keeps some decisions for
the evidence file and for a trial. `known_parts.py`, `routines/`, `logged.py` and `plain_values.py`
exist only for speed: they must give what `rewriter.py` would.
"""
