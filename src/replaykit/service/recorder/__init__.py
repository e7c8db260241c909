"""`replaykit record`: a reverse proxy on loopback that writes a HAR file.

`proxy` accepts connections, and gives each a `relay`, which passes bytes both ways unchanged except
for a few `headers`. `har` appends each exchange, so the file is valid whenever the proxy stops.

For example, with `--upstream https://staging.example`, a browser asks `http://127.0.0.1:PORT/cart`.
The entry has `https://staging.example/cart`: the HAR shows the traffic as the upstream saw it.
"""
