replaykit: 1
name: product

services:
  shop:
    protocol: http

overridable:
  iterations: any
  speed: any
  rate: any
  concurrency: any
  duration: any
  warmup: any
  workers: any
  region: any

chains:
  - chain: browse
    service: shop
    steps:
      - step: product
        http: GET /api/products/17
        expect: {status: 200}
