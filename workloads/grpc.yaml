# yaml-language-server: $schema=../schemas/workload.schema.json
replaykit: 1
name: grpc

source:
  formats: [pcap]
  seen: 7
  kept: 7
  caveats: {grpc_stream_sent_at_once: 2, unreadable_value_became_filler: 1}
  clock: {resolution: 1us, logged_at: start}
  sessions: {count: 1, people: 1, by: [client and user agent, cookies and tokens], idle: 30m}
  review: grpc.review.json

services:
  app:
    protocol: http
    captured_from: http://127.0.0.1:35141
    headers:
      grpc-accept-encoding: identity, deflate, gzip
      user-agent: grpc-python/1.86.1 grpc-c/59.0.0 (linux; chttp2)

load: {iterations: 1, speed: 1}

overridable:
  iterations: any
  speed: any
  rate: any
  concurrency: any
  duration: any
  warmup: any
  arrivals: any
  stages: any
  burst: any
  region: any
  dataset: any

input:
  username: {secret: false}
  password: {secret: true}

gen:
  email: {kind: email, like: borubirafamagegu@example.com, unique: across_runs}
  request_id: {kind: uuid, unique: across_runs}
  filler: {kind: filler, size: 114, format: binary, unique: never}

failure:
  when: [connect_error, tls_error, timeout, protocol_error, expect_mismatch, capture_missing]
  timeout: 30s
  then: stop_session

chains:
  - chain: session
    service: app
    steps:
      - step: login
        grpc: shop.v1.Orders/Login
        message:
          username(1): <<input.username>>
          password(2): <<input.password>>
        deadline: 20s
        expect: {status: OK}
        capture:
          access_token: {field: access_token(1), secret: true}

      - step: create_order
        think: 2ms
        grpc: shop.v1.Orders/CreateOrder
        headers:
          authorization: Bearer <<got.login.access_token>>
        message:
          email(1): <<gen.email>>
          full_name(2): Tropea Nolcini
          address(3):
            street(1): 6946 Verga Jade Mia. 701
            city(2): Michelangelo Alvarez
          request_id(4): <<gen.request_id>>
        compress: gzip
        deadline: 20s
        expect: {status: OK}
        capture:
          id: {field: order(1).id(1), type: int}
          receipt: {field: order(1).receipt(2)}

      - step: add_items
        notes:
          - its messages are sent at once, not at their captured times
        grpc: shop.v1.Orders/AddItems
        headers:
          authorization: Bearer <<got.login.access_token>>
        messages:
          - order_id(1): <<got.create_order.id>>
            sku(2): lamp
            quantity(3): 1
            price(4) double: 19.5
            offsets(5) packed sint32: [-1, 2]
          - order_id(1): <<got.create_order.id>>
            sku(2): desk
            quantity(3): 2
            price(4) double: 120.0
        deadline: 20s
        expect: {status: OK}

      - step: reprice
        notes:
          - its messages are sent at once, not at their captured times
        think: 6ms
        grpc: shop.v1.Orders/Reprice
        headers:
          authorization: Bearer <<got.login.access_token>>
        messages:
          - order_id(1): <<got.create_order.id>>
            sku(2): lamp
            quantity(3): 1
            price(4) double: 19.5
            offsets(5) packed sint32: [-1, 2]
          - order_id(1): <<got.create_order.id>>
            sku(2): desk
            quantity(3): 2
            price(4) double: 120.0
        deadline: 20s
        expect: {status: OK}

      - step: pay
        notes:
          - message.signature could not be read, so filler is sent
        think: 3ms
        grpc: shop.v1.Orders/Pay
        headers:
          authorization: Bearer <<got.login.access_token>>
        message:
          receipt(1): <<got.create_order.receipt>>
          card_number(2): "4000003167318241"
          signature(3) bytes: <<gen.filler|hex>>
        deadline: 20s
        expect: {status: OK}

      - step: watch_order
        grpc: shop.v1.Orders/WatchOrder
        headers:
          authorization: Bearer <<got.login.access_token>>
        message:
          order_id(1): <<got.create_order.id>>
        deadline: 20s
        expect: {status: OK}

      - step: get_order
        grpc: shop.v1.Orders/GetOrder
        headers:
          authorization: Bearer <<got.login.access_token>>
        message: {}
        deadline: 20s
        expect: {status: NOT_FOUND}
