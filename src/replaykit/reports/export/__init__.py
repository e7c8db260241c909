"""One pass of a workload as a HAR file or a packet capture, for other tools."""
