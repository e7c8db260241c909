"""What `inspect`, `lint` and `diff` say about a workload. Nothing here sends traffic.

`summary` answers a reviewer's questions as plain data, and `summary_text` prints that. `evidence`
is the stored reason for each field. `lint` finds what loads but would stop a run. `facts` reduces a
workload to what survives a new import, which `diff` compares and `diff_text` prints.

For example, after a new import a step has moved and has another name, and its body has a new
member. `facts` knows the step by its endpoint, so `diff` reports the member, and no step as new.
"""
