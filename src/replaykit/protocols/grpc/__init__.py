"""gRPC and gRPC-Web. Calls are HTTP requests, so HTTP's readers find them.

The compiler turns a call's protobuf into JSON with keys such as `email(1)`. Sessions, logins and
links are then found as they are for HTTP. `web_wire.py` and `web_driver.py` are for gRPC-Web.

A POST to `/shop.Orders/GetOrder`, whose field 1 is an id that CreateOrder returned, becomes:

    grpc: shop.Orders/GetOrder
    message: {1: <<got.create_order.id>>}
    expect: {status: OK}
"""

from replaykit.protocols.registry import Protocol, Scheme

PROTOCOL = Protocol(
    __name__,
    schemes={"grpc": Scheme(80), "grpcs": Scheme(443, tls=True)},
    step_keys=("grpc",),
    over_http=True,
    layout={"message": "fields", "messages": "fields"},
)
