replaykit: 1
name: plain
services:
  shop: {protocol: http}
chains:
  - chain: browse
    service: shop
    steps:
      - step: plain
        http: GET /plain
        expect: {status: 200}
