# yaml-language-server: $schema=../schemas/workload.schema.json
# A chain is one visitor's requests, in order. Names and texts are made-up stand-ins.
# In brackets, got is from an earlier reply, gen is made anew, input is given to replay.
replaykit: 2
name: postgres

chains:
  - chain: session
    steps:
      - step: begin
        sql: BEGIN
        expect: {error: none}

      - step: insert_customers
        notes:
          - sql.avatar could not be read, so filler is sent
        think: 2ms
        sql: >-
          INSERT INTO customers (email, full_name, phone, born, tags, profile, avatar) VALUES ($1,
          $2, $3, $4, $5, $6, $7) RETURNING id
        params:
          email: <<gen.email>>
          full_name: Palazzo L'Lonnie
          phone: <<gen.phone>>
          born: "1983-10-29"
          tags: '{"Palazzo L''Lonnie","new"}'
          profile: '{"card": "4000 0019 0616 9636"}'
          avatar: \x<<gen.filler|hex>>
        types: [unknown, unknown, text, date, "text[]", jsonb, bytea]
        expect: {error: none}
        capture: {id: {json: $.row.id, type: int}}

      - step: prepare_insert_orders
        sql: INSERT INTO orders (reference, customer_id, total) VALUES ($1, $2, $3) RETURNING id
        types: [uuid, int4, numeric]
        statement: _pg3_0
        execute: false
        expect: {error: none}

      - step: insert_orders
        sql: INSERT INTO orders (reference, customer_id, total) VALUES ($1, $2, $3) RETURNING id
        params: {reference: <<gen.reference>>, customer_id: <<got.insert_customers.id>>, total: 19.90}
        types: [uuid, int4, numeric]
        statement: _pg3_0
        expect: {error: none}
        capture: {id: {json: $.row.id}}

      - step: update_orders
        sql: >-
          UPDATE orders SET status = 'paid', note = 'Ceci Knowles T''Cusano' WHERE id =
          '<<got.insert_orders.id>>'
        expect: {error: none}

      - step: commit
        sql: COMMIT
        expect: {error: none}

      - step: begin_2
        sql: BEGIN
        expect: {error: none}

      - step: select_customers
        sql: SELECT to_char(born, 'YYYY') FROM customers WHERE id IN (7329, 5163) LIMIT 20
        expect: {error: none}

      - step: copy_contacts
        sql: COPY contacts (full_name, email) FROM STDIN
        copy: "Palazzo L'Lonnie\t<<gen.email_2>>\n"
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

input:
  username: {optional: true, about: unless the target's URL gives it}
  password: {secret: true, optional: true, about: unless the target's URL gives it}
  database: {optional: true, about: unless the target's URL gives it}

gen:
  email: {kind: email, like: 5jonatan.rosado@example.net, unique: across_runs}
  phone: {kind: phone, like: +1 312 555 0173, unique: across_runs}
  filler: {kind: filler, size: 320, format: text, unique: never}
  reference: {kind: uuid, unique: across_runs}
  email_2: {kind: email, like: liguori.marina@example.net, unique: across_runs}

services:
  postgres:
    protocol: postgres
    captured_from: postgres://127.0.0.1:53703
    username: <<input.username>>
    password: <<input.password>>
    database: <<input.database>>

source: {
  formats: [pcap], seen: 15, kept: 14, left_out: {login_that_replay_makes_anew: 1}, caveats: {sql_comment_removed: 1, unreadable_value_became_filler: 1},
  clock: {resolution: 1us, logged_at: start},
  sessions: {count: 1, people: 1, by: [connection], idle: 30m},
  review: postgres.review.json,
  profile: postgres.capture.json}
