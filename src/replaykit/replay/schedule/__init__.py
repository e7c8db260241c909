"""When sessions and their steps are due.

A `Player` plays one shard's share of the sessions, in one of three ways:

- *Closed loop* (`--concurrency`): each of so many tasks plays sessions back to back. Nothing is
  due at a set time, so nothing can be late.
- *At a rate* (`--rate`, stages, bursts): `pacing` says when each arrival is due, whatever the
  target does. It has no clock, and each shard works out its own arrivals.
- *As captured* (the default): arrivals keep their captured times, divided by `--speed`.

The last two are open loops, whose arrivals go through `admission`. It waits for the due time and
for room under the cap, and tells those two waits apart for the meter.

An arrival of `chain_player` is a whole session. One of `timeline_player` is a row, which then waits
for the rows that it names in `after`, and for values that other sessions extract (`sharing`). In a
closed loop a timeline is played session by session, from `session_store`.

For example, take a chain of four steps at `--rate 100 --workers 2`. A session is due every 40 ms,
and the second worker takes sessions 1, 3, 5 and so on. If session 3 starts at 125 ms, then 5 ms of
its first step's latency is the generator's lag. If the cap held it back until then, those 5 ms are
`slot_wait`.
"""
