# yaml-language-server: $schema=../../schemas/workload.schema.json
replaykit: 1
name: checkout

services:
  shop:
    protocol: http
    allow: ["http://127.0.0.1:*"]

profiles:
  incident: {iterations: 30, concurrency: 3}
  steady: {rate: 200, warmup: 2s, duration: 20s}

overridable:
  iterations: {max: 1000}
  rate: {max: 1000}
  concurrency: {max: 100}
  duration: {max: 10m}
  warmup: {max: 1m}

input:
  username: {secret: false}
  password: {secret: true}

gen:
  order_key: {kind: uuid, unique: across_runs}
  email: {kind: email, domain: example.test, unique: across_runs}
  product: {kind: int, min: 1, max: 200, unique: never}

chains:
  - chain: checkout
    service: shop
    steps:
      - step: login_page
        http: GET /login
        expect: {status: 200}
        capture:
          csrf: {html_input: csrf_token, secret: true}

      - step: login
        http: POST /login
        form:
          csrf_token: <<got.login_page.csrf>>
          username: <<input.username>>
          password: <<input.password>>
        expect: {status: 303, redirect: /account}

      - step: token
        http: POST /api/tokens
        expect: {status: 201}
        capture:
          value: {json: $.access_token, type: string, secret: true}

      - step: product
        http: GET /api/products/<<gen.product>>
        expect: {status: 200}

      - step: new_cart
        http: POST /api/carts
        headers:
          Authorization: Bearer <<got.token.value>>
        json:
          product_id: <<gen.product>>
          quantity: 2
        expect: {status: 201}
        capture:
          id: {json: $.id, type: int}

      - step: place_order
        http: POST /api/orders
        headers:
          Authorization: Bearer <<got.token.value>>
          Idempotency-Key: <<gen.order_key>>
        json:
          cart_id: <<got.new_cart.id>>
          receipt_email: <<gen.email>>
          recipient: Test Customer
        expect:
          status: 201
          json:
            $.state: confirmed
        capture:
          id: {json: $.id, type: int}

      - step: receipt
        http: GET /api/orders/<<got.place_order.id>>
        headers:
          Authorization: Bearer <<got.token.value>>
        expect:
          status: 200
          json:
            $.receipt_email: <<gen.email>>
