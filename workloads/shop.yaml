# yaml-language-server: $schema=../schemas/workload.schema.json
replaykit: 1
name: shop

source:
  formats: [har]
  seen: 10
  kept: 9
  left_out: {static_asset: 1}
  caveats: {link_guessed: 2}
  clock: {resolution: 1ms, logged_at: start}
  sessions: {count: 1, people: 1, by: [client and user agent, cookies and tokens], idle: 30m}
  review: shop.review.json

services:
  shop:
    protocol: http
    captured_from: http://shop.example
    headers:
      User-Agent: Mozilla/5.0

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
  idempotency_key: {kind: uuid, unique: across_runs}
  receipt_email: {kind: email, like: mack.valmarana@example.net, unique: across_runs}
  phone: {kind: phone, like: +44 19 1498 0878, unique: across_runs}

failure:
  when: [connect_error, tls_error, timeout, protocol_error, expect_mismatch, capture_missing]
  timeout: 30s
  then: stop_session

chains:
  - chain: session
    service: shop
    steps:
      - step: get_login
        http: GET /login
        expect: {status: 200, content_type: text/html}
        capture:
          csrf_token: {html_input: csrf_token, secret: true}

      - step: post_login
        think: 100ms
        http: POST /login
        form:
          csrf_token: <<got.get_login.csrf_token>>
          username: <<input.username>>
          password: <<input.password>>
        expect: {status: 303, redirect: /account}

      - step: get_account
        http: GET /account
        expect: {status: 200, content_type: text/html}

      - step: post_tokens
        http: POST /api/tokens
        expect: {status: 201, content_type: application/json, outline: [$.access_token]}
        capture:
          access_token: {json: $.access_token, secret: true}

      - step: get_products
        http: GET /api/products
        expect: {status: 200, content_type: application/json}
        capture:
          id: {json: "$.products[*].id", pick: 16, type: int}

      - step: get_products_id
        notes:
          - "the link in path.3 is a guess: it is chosen by its position"
        think: 100ms
        http: GET /api/products/<<got.get_products.id>>
        expect:
          status: 200
          content_type: application/json
          outline: [$.id, $.name, $.price_cents]

      - step: post_carts
        notes:
          - "the link in json.product_id is a guess: it is chosen by its position"
        http: POST /api/carts
        headers:
          Authorization: Bearer <<got.post_tokens.access_token>>
        json:
          product_id: <<got.get_products.id>>
          quantity: 2
        expect:
          status: 201
          content_type: application/json
          outline: [$.id, $.product_id, $.quantity]
        capture:
          id: {json: $.id, type: int}

      - step: post_orders
        think: 100ms
        http: POST /api/orders
        headers:
          Authorization: Bearer <<got.post_tokens.access_token>>
          Idempotency-Key: <<gen.idempotency_key>>
        json:
          cart_id: <<got.post_carts.id>>
          receipt_email: <<gen.receipt_email>>
          recipient: Tere Camicione
          phone: <<gen.phone>>
          street: 31 Talavera Close
        expect:
          status: 201
          content_type: application/json
          outline: [$.id, $.state, $.receipt_email, $.total_cents]
        capture:
          id: {json: $.id, type: int}

      - step: get_orders_id
        http: GET /api/orders/<<got.post_orders.id>>
        headers:
          Authorization: Bearer <<got.post_tokens.access_token>>
        expect:
          status: 200
          content_type: application/json
          outline: [$.id, $.state, $.receipt_email, $.total_cents]
