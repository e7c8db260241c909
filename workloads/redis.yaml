# yaml-language-server: $schema=../schemas/workload.schema.json
# A chain is one visitor's requests, in order. Names and texts are made-up stand-ins.
# In brackets, got is from an earlier reply, gen is made anew, input is given to replay.
replaykit: 2
name: redis

chains:
  - chain: session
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
        capture: {value: {json: $, type: int}}

      - step: transaction_hset_rpush
        redis:
          - [MULTI]
          - [HSET, "order:<<got.incrby_order_next_id.value>>", email, <<gen.email>>, full_name, Tristan C'Barber, phone, <<gen.phone>>, status, open]
          - [RPUSH, "orders:open", '{"order_id": <<got.incrby_order_next_id.value|number>>, "card": "4000 0031 7770 9686"}']
          - [EXEC]
        expect: {error: none}

      - step: set_session
        redis: [SET, "session:<<gen.session>>", '{"email": "<<gen.email|json>>"}', NX, EX, 3600]
        expect: {error: none}

      - step: set_user
        redis: [SET, "user:leonard:cart", Rich out Natural R'Number]
        expect: {error: none}

      - step: mget_product
        redis: [MGET, "product:4866"]
        expect: {error: none}

      - step: get_order
        redis: [GET, "order:<<got.incrby_order_next_id.value>>"]
        expect: {error: WRONGTYPE}

input: {password: {secret: true, optional: true, about: unless the target's URL gives it}}

gen:
  email: {kind: email, like: fabiola.morgan@example.org, unique: across_runs}
  phone: {kind: phone, like: +1 603 555 0192, unique: across_runs}
  session: {kind: uuid, unique: across_runs}

services:
  redis:
    protocol: redis
    captured_from: redis://127.0.0.1:47447
    password: <<input.password>>

source: {
  formats: [pcap], seen: 8, kept: 8, caveats: {commands_joined_to_a_pipeline: 4},
  clock: {resolution: 1us, logged_at: start},
  sessions: {count: 1, people: 1, by: [connection], idle: 30m},
  review: redis.review.json,
  profile: redis.capture.json}
