"""One session: its state, its values, and the executor that performs its steps.

A `Session` (`state`) is one simulated user: a dict of values by address, and the connections that
it holds. `values` compiles each reference of the workload to a function of a session. It draws on
`fresh` for generated values, `records` for what set-up bound, and `filler` for uploads. `pieces`
joins such functions with fixed bytes, and `json_writer` does the same for a JSON tree.

The `Executor` knows no protocol and no schedule. For one step it makes a `Probe`, calls the
function that the step's driver compiled, and gives the probe to its observer, which is usually
the meter. Around that call, `ceiling` may hold the request back, `polling` repeats a step that has
`until`, and `extracting` keeps the reply's values. If the step fails, `shortfall` decides whether
the workload is to blame, and not the target.

For example, `Authorization: Bearer <<got.login.token>>` is compiled to the bytes before and after
the token, and one function that reads `session.values["got.login.token"]` and refuses a line
break. If the step `login` failed, that value is missing, so this step is skipped and not sent.
"""
