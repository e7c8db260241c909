"""One iteration of a workload as a HAR file or a packet capture, for other tools."""
