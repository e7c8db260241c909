"""Protobuf, for gRPC and WebSocket. It is no protocol by itself, and is not in the registry.

`reading.py` reads a message with the descriptors in `schema.py`, or without any. `compiler.py`,
`step.py` and `driver.py` serve the files of the same names in those two protocols.
"""
