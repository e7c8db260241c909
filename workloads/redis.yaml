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
          - [HSET, "order:<<got.incrby_order_next_id.value>>", email, <<gen.email>>, full_name, Columbo G'Ronald, phone, <<gen.phone>>, status, open]
          - [RPUSH, "orders:open", '{"order_id": <<got.incrby_order_next_id.value|number>>, "card": "4000 0080 0493 6790"}']
          - [EXEC]
        expect: {error: none}

      - step: set_session
        redis: [SET, "session:<<gen.session>>", '{"email": "<<gen.email|json>>"}', NX, EX, 3600]
        expect: {error: none}

      - step: set_user
        redis: [SET, "user:matthew:cart", Most gas Ability X'Rather]
        expect: {error: none}

      - step: mget_product
        redis: [MGET, "product:7781"]
        expect: {error: none}

      - step: get_order
        redis: [GET, "order:<<got.incrby_order_next_id.value>>"]
        expect: {error: WRONGTYPE}

input: {password: {secret: true, optional: true, about: unless the target's URL gives it}}

gen:
  email: {kind: email, like: gonzaga.puente@example.org, unique: across_runs}
  phone: {kind: phone, like: +1 410 555 0139, unique: across_runs}
  session: {kind: uuid, unique: across_runs}

services:
  redis:
    protocol: redis
    captured_from: redis://127.0.0.1:47899
    password: <<input.password>>

source: {
  formats: [pcap], seen: 8, kept: 8, caveats: {commands_joined_to_a_pipeline: 4},
  clock: {resolution: 1us, logged_at: start},
  sessions: {count: 1, people: 1, by: [connection], idle: 30m},
  review: redis.review.json,
  profile: redis.capture.json}
