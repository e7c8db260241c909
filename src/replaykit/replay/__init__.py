"""Sending a workload to a target, and measuring it. `run.run(workload, plan)` gives a `Result`.

Before the load, `plan` gathers and checks all that a run needs (`inputs`, `targets`,
`http_versions`), and `setup` logs accounts in and binds records. `distribute` then gives each
worker process a shard of the sessions. A shard is one event loop, with four parts:

- `schedule` decides when each session or timeline row starts.
- `session` holds a session's values, and its executor performs one step for it.
- `drivers` send a step and read its reply. `http` is the part of HTTP that needs no socket.
- `measure` turns each step's times into histograms, and decides whether the run was valid.

For example, at `--rate 200` a chain's step `GET /cart/<<got.new_cart.id>>` goes like this. The
player has started the session when it was due. The executor makes a `Probe` and calls the step's
driver, which fills the id into bytes that were laid out before the run, writes them, and notes in
the probe when the reply began and ended. The step's checks run on the reply, and the meter packs
the probe's numbers into one row. Its latency counts from when the step was due.

The generator must cost far less than its target, so four rules hold for each request:

1. Whatever does not depend on the session is done once, when the step is compiled.
2. A reply is read only as far as the step needs: its head by a learned pattern, its JSON or its
   page on first use.
3. Work of one kind is done together: a turn of the loop writes its requests in a row, and the
   meter buckets a tenth of a second's rows with numpy.
4. A request has no task and no timer of its own, unless it must overlap others of its session.

`debug` shows a run request by request, and `trials` lets experiments drive sessions by hand.
"""
