replaykit: 1
name: chain
services:
  shop: {protocol: http}
gen:
  order_key: {kind: uuid, unique: across_runs}
chains:
  - chain: checkout
    service: shop
    steps:
      - step: login
        http: POST /login
        json: {username: ann, password: benchmark}
        expect: {status: 200}
        capture:
          token: {json: $.token, type: string}
      - step: order
        http: POST /orders
        headers:
          Authorization: Bearer <<got.login.token>>
          Idempotency-Key: <<gen.order_key>>
        json: {sku: lamp, quantity: 1}
        expect: {status: 201}
        capture:
          id: {json: $.id, type: int}
      - step: receipt
        http: GET /orders/<<got.order.id>>
        headers:
          Authorization: Bearer <<got.login.token>>
        expect: {status: 200}
