"""Protobuf, for gRPC and WebSocket. It is not a protocol by itself, and is not in the registry.

`reading.py` reads a message with the descriptors in `schema.py`, or without any. The bytes `0a 03
6b 69 6d 10 11` are `{"1": "kim", "2": 17}` alone, and `{"name(1)": "kim", "age(2)": 17}` with
descriptors. Each key holds the field's number, so replay needs no descriptors.

`compiler.py`, `step.py` and `driver.py` serve the files of the same names in those two protocols.
"""
