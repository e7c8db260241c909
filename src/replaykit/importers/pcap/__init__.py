"""Reads a packet capture, from frames up to exchanges. `reader` runs these layers:

1. `container` reads the frames of a pcap or pcapng file.
2. `network` decodes each to a TCP segment or a UDP datagram, with `encapsulation` for rare link
   layers and tunnels, and `fragments` for fragmented IP.
3. `tcp` finds a segment's connection, and `reassembly` puts its bytes back in order. `udp` pairs
   datagrams with their answers.
4. `recognise` tells a connection's protocol by its bytes, and never by its port. `tls` decrypts it
   if the `keylog` has its secrets, and what is inside is recognised in turn.
5. `http1`, `http2` or another protocol's reader pairs requests with replies.

A capture may begin in the middle of a connection, and may lack packets. Each layer therefore passes
gaps on as well as bytes, and `losses` counts what they cost.

For example, if a segment in the middle of a reply's body is missing, the request is still imported.
Its reply is marked as incomplete, and the next request on the connection is read as usual.
"""
