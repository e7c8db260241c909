# yaml-language-server: $schema=../schemas/workload.schema.json
# A chain is one visitor's requests, in order. Names and texts are made-up stand-ins.
# In brackets, got is from an earlier reply, gen is made anew, input is given to replay.
replaykit: 2
name: shop

chains:
  - chain: session
    steps:
      - step: get_login
        http: GET /login
        expect: {status: 200, content_type: text/html}
        capture: {form: {form: 'form:has([name="username"])', secret: true}}

      - step: log_in
        think: 100ms
        http: POST /login
        submit: <<got.get_login.form>>
        form: {username: <<input.username>>, password: <<input.password>>}
        expect: {status: 303, redirect: /account}

      - step: get_account
        http: GET /account
        expect: {status: 200, content_type: text/html, not_contains: type="password"}

      - step: create_token
        http: POST /api/tokens
        expect: {status: 201, content_type: application/json, outline: [$.access_token]}
        capture: {access_token: {json: $.access_token, secret: true}}

      - step: list_products
        http: GET /api/products
        expect: {status: 200, content_type: application/json, outline: [$.products, $.has_more]}
        capture: {id: {json: "$.products[*].id", pick: 16, type: int}}

      - step: get_product
        notes:
          - "the source of segment 3 of the path is a guess: it is chosen by its position"
        think: 100ms
        http: GET /api/products/<<got.list_products.id>>
        expect: {status: 200, content_type: application/json, outline: [$.id, $.slug, $.name, $.price_cents]}

      - step: create_cart
        http: POST /api/carts
        headers_from_here: {Authorization: Bearer <<got.create_token.access_token>>}
        json:
          product_id: <<got.list_products.id>>
          quantity: 2
        expect: {status: 201, content_type: application/json, outline: [$.id, $.product_id, $.quantity]}
        capture: {id: {json: $.id, type: int}}

      - step: create_order
        think: 100ms
        http: POST /api/orders
        headers: {Idempotency-Key: <<gen.idempotency_key>>}
        json:
          cart_id: <<got.create_cart.id>>
          receipt_email: <<gen.receipt_email>>
          recipient: Beth Griffiths
          phone: <<gen.phone>>
          street: 76 Almudena Close
        expect: {status: 201, content_type: application/json, json: {$.state: confirmed}, outline: [$.id, $.state, $.receipt_email, $.total_cents]}
        capture: {id: {json: $.id, type: int}}

      - step: get_order
        http: GET /api/orders/<<got.create_order.id>>
        expect: {status: 200, content_type: application/json, outline: [$.id, $.state, $.receipt_email, $.total_cents]}

input: {username: {}, password: {secret: true}}

gen:
  idempotency_key: {kind: uuid, unique: across_runs}
  receipt_email: {kind: email, like: pier.iacobucci@example.net, unique: across_runs}
  phone: {kind: phone, like: +44 12 1496 0283, unique: across_runs}

services:
  shop:
    protocol: http
    captured_from: http://shop.example
    headers: {User-Agent: Mozilla/5.0}

source: {
  formats: [har], seen: 10, kept: 9, left_out: {static_asset: 1}, caveats: {link_guessed: 1},
  clock: {resolution: 1ms, logged_at: start},
  sessions: {count: 1, people: 1, by: [client and user agent, cookies and tokens], idle: 30m},
  review: shop.review.json,
  profile: shop.capture.json}
