# yaml-language-server: $schema=../schemas/workload.schema.json
replaykit: 1
name: redis

source:
  formats: [pcap]
  seen: 8
  kept: 8
  caveats: {commands_joined_to_a_pipeline: 4}
  clock: {resolution: 1us, logged_at: start}
  sessions: {count: 1, people: 1, by: [connection], idle: 30m}
  review: redis.review.json

services:
  redis:
    protocol: redis
    captured_from: redis://127.0.0.1:47707
    password: <<input.password>>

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
  password: {secret: true, optional: true, about: unless the target's URL gives it}

gen:
  email: {kind: email, like: torrens.cutuli@example.net, unique: across_runs}
  phone: {kind: phone, like: +1 505 555 0122, unique: across_runs}
  session: {kind: uuid, unique: across_runs}

failure:
  when: [connect_error, tls_error, timeout, protocol_error, expect_mismatch, capture_missing]
  timeout: 30s
  then: stop_session

chains:
  - chain: session
    service: redis
    steps:
      - step: auth
        redis: [AUTH]
        expect: {error: none}

      - step: pipeline_client
        redis:
          - [CLIENT, SETINFO, LIB-NAME, redis-py]
          - [CLIENT, SETINFO, LIB-VER, 8.2.1]
        expect: {error: [none, ERR]}

      - step: incrby_order_next_id
        redis: [INCRBY, "order:next_id", 1]
        expect: {error: none}
        capture:
          value: {json: $, type: int}

      - step: transaction_hset_rpush
        redis:
          - [MULTI]
          - [HSET, "order:<<got.incrby_order_next_id.value>>", email, <<gen.email>>, full_name, Alfonsi E'Felisa, phone, <<gen.phone>>, status, open]
          - [RPUSH, "orders:open", '{"order_id": <<got.incrby_order_next_id.value|number>>, "card": "4000 0047 9737 7607"}']
          - [EXEC]
        expect: {error: none}

      - step: set_session
        redis: [SET, "session:<<gen.session>>", '{"email": "<<gen.email|json>>"}', NX, EX, 3600]
        expect: {error: none}

      - step: set_user
        redis: [SET, "user:morales:cart", They top Current L'Expert]
        expect: {error: none}

      - step: mget_product
        redis: [MGET, "product:1311", "product:2585", "product:2236"]
        expect: {error: none}

      - step: get_order
        redis: [GET, "order:<<got.incrby_order_next_id.value>>"]
        expect: {error: WRONGTYPE}
