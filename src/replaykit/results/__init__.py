"""What a run measured, and its files. `replay/` writes them; `analysis/` and `reports/` read them.

A `Result` (`model`) holds counts and histograms, and never a request or a reply. A `Histogram` has
buckets 1% wide, so its size does not grow with the run, and two of them add up exactly. `merge`
uses that to join the workers of one run, or to pool several runs. Percentiles are never averaged.

    result.json    figures for scripts, then the whole `Result`  (`store`)
    series.jsonl   one `Tick` for each 100 ms, read only when it is needed  (`lines`)
    samples.jsonl  one line for each request, with --samples  (`lines`)

`codec` turns any dataclass into JSON values and back, and `schema` publishes the schemas. `capture`
and `evidence` read two files that import left beside the workload. `fidelity` says how like its
capture a run was.

For example, two workers each measure `checkout.pay`. `merge_stats` adds their histograms, and
`save_result` writes the folder. Later, in another process:

    result = load_result(folder)
    result.measured.steps["checkout.pay"].latency.percentile(95)  # In milliseconds.
"""
