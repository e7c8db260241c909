"""One iteration of a workload as a HAR file or a packet capture, for other tools.

Nothing is sent. `schedule` says when each step would start, and `traffic` renders its request with
replay's own code. A workload stores no replies, so `replies` makes one up from what the step
expects and extracts, with `placeholders` for values. `har` or `pcap` then writes the result.

For example, a step that extracts `$.id` gets the reply `{"id": "900000001"}`, and the next request
is for `/orders/900000001`. A tool that reads the export finds the same link.
"""
