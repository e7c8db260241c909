"""The codecs that the core needs: bytes in, messages out, and no I/O.

The caller owns the socket or the file, and the clock. It feeds bytes as they come, in pieces of any
size, and takes whole messages. Every buffer has a limit. Bytes that break a protocol raise
`errors.ProtocolError`, which import counts as a loss and replay reports as a failed step.

    stream = FramedStream(Framing(delimiter="\\n"))
    list(stream.feed(b"PING\\nPO"))  # [b"PING"]
    list(stream.feed(b"NG\\n"))  # [b"PONG"]

`http1.py` and `http2.py` read one direction of a captured connection, which may have holes, into
the types of `message.py`. `http2_client.py` is the client's side, for replay. `tls.py` and
`tls_ciphers.py` decrypt a capture with a key log. `proxy_header.py` reads what a load balancer puts
first, and `compression.py` undoes content encodings.

Any other protocol keeps its codec in its own folder, as `protocols/NAME/wire.py`.
"""
