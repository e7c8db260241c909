"""Finding where a client waited for work that it had started, so that replay can wait too.

    POST /exports      202  {"job": "j7"}
    GET  /jobs/j7      200  {"state": "running"}
    GET  /jobs/j7      200  {"state": "done"}

A run is one client's repeats of one read, about something that its own recent write named, with no
write in between. The runs of a route agree on an outcome, here `state: done`. Each run that ends in
it becomes one request with `until`, even if its first poll was already the last. A log's runs take
their outcome from the example's.

`states.py` reduces a reply to its state, and picks the outcome. `runs.py` finds and folds the runs.
"""
