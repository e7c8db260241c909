# yaml-language-server: $schema=../schemas/workload.schema.json
replaykit: 1
name: postgres

source:
  formats: [pcap]
  seen: 15
  kept: 14
  left_out: {login_that_replay_makes_anew: 1}
  caveats: {sql_comment_removed: 1, unreadable_value_became_filler: 1}
  clock: {resolution: 1us, logged_at: start}
  sessions: {count: 1, people: 1, by: [connection], idle: 30m}
  review: postgres.review.json

services:
  postgres:
    protocol: postgres
    captured_from: postgres://127.0.0.1:33375
    username: <<input.username>>
    password: <<input.password>>
    database: <<input.database>>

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
  username: {secret: false, optional: true, about: unless the target's URL gives it}
  password: {secret: true, optional: true, about: unless the target's URL gives it}
  database: {secret: false, optional: true, about: unless the target's URL gives it}

gen:
  email: {kind: email, like: 6borrell.crosby@example.net, unique: across_runs}
  phone: {kind: phone, like: +1 404 555 0117, unique: across_runs}
  filler: {kind: filler, size: 320, format: text, unique: never}
  reference: {kind: uuid, unique: across_runs}
  email_2: {kind: email, like: sanjuan.adrian@example.net, unique: across_runs}

failure:
  when: [connect_error, tls_error, timeout, protocol_error, expect_mismatch, capture_missing]
  timeout: 30s
  then: stop_session

chains:
  - chain: session
    service: postgres
    steps:
      - step: begin
        sql: BEGIN
        expect: {error: none}

      - step: insert_customers
        notes:
          - sql.avatar could not be read, so filler is sent
        sql: INSERT INTO customers (email, full_name, phone, born, tags, profile, avatar) VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING id
        params:
          email: <<gen.email>>
          full_name: Camillo E'Gerald
          phone: <<gen.phone>>
          born: "1982-09-27"
          tags: '{"Camillo E''Gerald","new"}'
          profile: '{"card": "4000 0037 3300 3772"}'
          avatar: \x<<gen.filler|hex>>
        types: [unknown, unknown, text, date, "text[]", jsonb, bytea]
        expect: {error: none}
        capture:
          id: {json: $.row.id, type: int}

      - step: prepare_insert_orders
        sql: INSERT INTO orders (reference, customer_id, total) VALUES ($1, $2, $3) RETURNING id
        types: [uuid, int4, numeric]
        statement: _pg3_0
        execute: false
        expect: {error: none}

      - step: insert_orders
        sql: INSERT INTO orders (reference, customer_id, total) VALUES ($1, $2, $3) RETURNING id
        params:
          reference: <<gen.reference>>
          customer_id: <<got.insert_customers.id>>
          total: 19.90
        types: [uuid, int4, numeric]
        statement: _pg3_0
        expect: {error: none}
        capture:
          id: {json: $.row.id}

      - step: update_orders
        think: 3ms
        sql: UPDATE orders SET status = 'paid', note = 'Javi Segarra I''Renata' WHERE id = '<<got.insert_orders.id>>'
        expect: {error: none}

      - step: commit
        sql: COMMIT
        expect: {error: none}

      - step: begin_2
        sql: BEGIN
        expect: {error: none}

      - step: select_customers
        sql: SELECT to_char(born, 'YYYY') FROM customers WHERE id IN (2971, 5248) LIMIT 20
        expect: {error: none}

      - step: copy_contacts
        sql: COPY contacts (full_name, email) FROM STDIN
        copy: "Camillo E'Gerald\t<<gen.email_2>>\n"
        expect: {error: none}

      - step: commit_2
        sql: COMMIT
        expect: {error: none}

      - step: begin_3
        sql: BEGIN
        expect: {error: none}

      - step: select_coupons
        sql: SELECT * FROM coupons
        expect: {error: 42P01}

      - step: rollback
        sql: ROLLBACK
        expect: {error: none}

      - step: deallocate
        sql: DEALLOCATE ALL
        expect: {error: none}
