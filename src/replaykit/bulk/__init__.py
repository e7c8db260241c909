"""What lets an import handle a capture of any size, quickly and in flat memory.

- `columns` holds a batch of rows as integer columns, so that Python runs once for each distinct
  value and numpy does the work for each row.
- `column_cache` keeps what was worked out for a value, for the batches that follow.
- `runs` orders the work on requests that have to be taken one by one.
- `spill` is private scratch storage. Whatever grows with the capture goes there.
- `packing` pickles columns, for the spill and for workers.
- `memory` keeps the garbage collector and the allocator out of the way.
- `workers` runs pure functions in other processes, and gives their results in order.

For example, to ask a question of each row's method, ask it only of the distinct ones:

    methods = Coded.of(["GET", "POST", "GET"])  # values ["GET", "POST"], codes [0, 1, 0]
    methods.where(lambda method: method == "GET")  # [True, False, True], from two calls
"""
