# yaml-language-server: $schema=../schemas/workload.schema.json
# A chain is one visitor's requests, in order. Names and texts are made-up stand-ins.
# In brackets, got is from an earlier reply, gen is made anew, input is given to replay.
replaykit: 2
name: grpc

chains:
  - chain: session
    steps:
      - step: login
        grpc: shop.v1.Orders/Login
        message:
          username(1): <<input.username>>
          password(2): <<input.password>>
        deadline: 20s
        expect: {status: OK}
        capture: {access_token: {field: access_token(1), secret: true}}

      - step: create_order
        grpc: shop.v1.Orders/CreateOrder
        headers: {authorization: Bearer <<got.login.access_token>>}
        message:
          email(1): <<gen.email>>
          full_name(2): Rivero Rachael
          address(3):
            street(1): 8455 Brian Read Emo. 760
            city(2): Interminelli Calisto
          request_id(4): <<gen.request_id>>
        compress: gzip
        deadline: 20s
        expect: {status: OK}
        capture: {id: {field: order(1).id(1), type: int}, receipt: {field: order(1).receipt(2)}}

      - step: add_items
        notes:
          - its messages are sent at once, not at their captured times
        grpc: shop.v1.Orders/AddItems
        headers: {authorization: Bearer <<got.login.access_token>>}
        messages:
          - order_id(1): <<got.create_order.id>>
            sku(2): LAMP
            quantity(3): 1
            price(4) double: 19.5
            offsets(5) packed sint32: [-1, 2]
          - order_id(1): <<got.create_order.id>>
            sku(2): DESK
            quantity(3): 2
            price(4) double: 120.0
        deadline: 20s
        expect: {status: OK}

      - step: reprice
        notes:
          - its messages are sent at once, not at their captured times
        grpc: shop.v1.Orders/Reprice
        headers: {authorization: Bearer <<got.login.access_token>>}
        messages:
          - order_id(1): <<got.create_order.id>>
            sku(2): LAMP
            quantity(3): 1
            price(4) double: 19.5
            offsets(5) packed sint32: [-1, 2]
          - order_id(1): <<got.create_order.id>>
            sku(2): DESK
            quantity(3): 2
            price(4) double: 120.0
        deadline: 20s
        expect: {status: OK}

      - step: pay
        notes:
          - message.signature could not be read, so filler is sent
        grpc: shop.v1.Orders/Pay
        headers: {authorization: Bearer <<got.login.access_token>>}
        message:
          receipt(1): <<got.create_order.receipt>>
          card_number(2): "4000000192435248"
          signature(3) bytes: <<gen.filler|hex>>
        deadline: 20s
        expect: {status: OK}

      - step: watch_order
        grpc: shop.v1.Orders/WatchOrder
        headers: {authorization: Bearer <<got.login.access_token>>}
        message:
          order_id(1): <<got.create_order.id>>
        deadline: 20s
        expect: {status: OK}

      - step: get_order
        grpc: shop.v1.Orders/GetOrder
        headers: {authorization: Bearer <<got.login.access_token>>}
        message: {}
        deadline: 20s
        expect: {status: NOT_FOUND}

input: {username: {}, password: {secret: true}}

gen:
  email: {kind: email, like: vugorokidabupova@example.net, unique: across_runs}
  request_id: {kind: uuid, unique: across_runs}
  filler: {kind: filler, size: 114, format: binary, unique: never}

services:
  app:
    protocol: http
    captured_from: http://127.0.0.1:35443
    headers:
      grpc-accept-encoding: identity, deflate, gzip
      user-agent: grpc-python/1.86.1 grpc-c/59.0.0 (linux; chttp2)

source: {
  formats: [pcap], seen: 7, kept: 7, caveats: {grpc_stream_sent_at_once: 2, unreadable_value_became_filler: 1},
  clock: {resolution: 1us, logged_at: start},
  sessions: {count: 1, people: 1, by: [client and user agent, cookies and tokens], idle: 30m},
  review: grpc.review.json,
  profile: grpc.capture.json}
