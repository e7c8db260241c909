"""Sharing a run among processes and machines.

A run is cut into shards. Shard k of n takes the sessions whose index leaves the remainder k, so
shards need no word from each other during the load. `shard` runs one of them: the player, and a
heartbeat that flushes the meter and sends the finished ticks to the coordinator.

With one shard, all of it happens in the calling process. Otherwise `workers` starts a `worker`
process for each shard, or `cluster` has Dask start them on other machines. Either way they
exchange the same `messages`: a job, "ready", a common start time, updates, and a last report.
A shard that is lost stops the run and makes it invalid. It is never run again, since its requests
may have reached the target.

For example, with `--workers 2` the first worker plays sessions 0, 2, 4 and the second 1, 3, 5.
Each sends its ticks twice a second, and the collector writes a tick once both have sent it.
"""
