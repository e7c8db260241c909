# yaml-language-server: $schema=../schemas/workload.schema.json
replaykit: 1
name: http2

source:
  formats: [pcap]
  seen: 3
  kept: 3
  clock: {resolution: 1us, logged_at: start}
  sessions: {count: 1, people: 1, by: [client and user agent, cookies and tokens], idle: 30m}
  review: http2.review.json

services:
  app:
    protocol: http
    captured_from: http://127.0.0.1:36109
    http_version: "2"
    headers:
      user-agent: shopper/0.0
      accept: "*/*"
    header_order: [Host, user-agent, accept, Cookie, authorization, idempotency-key, content-type]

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

gen:
  idempotency_key: {kind: uuid, unique: across_runs}
  profiles: {kind: uuid, unique: across_runs}
  email: {kind: email, like: renibavufezuhihi@example.org, unique: across_runs}

failure:
  when: [connect_error, tls_error, timeout, protocol_error, expect_mismatch, capture_missing]
  timeout: 30s
  then: stop_session

chains:
  - chain: session
    service: app
    steps:
      - step: post_login
        http: POST /login
        expect: {status: 200, content_type: application/json, outline: [$.token, $.user]}
        capture:
          token: {json: $.token, secret: true}

      - step: post_orders
        think: 53ms
        http: POST /orders
        headers:
          authorization: Bearer <<got.post_login.token>>
          idempotency-key: <<gen.idempotency_key>>
        expect: {status: 201, content_type: application/json, outline: [$.id, $.state]}

      - step: put_profiles_id
        think: 89ms
        http: PUT /profiles/<<gen.profiles>>
        headers:
          content-type: application/json
          accept: application/json
        json:
          email: <<gen.email>>
          full_name: Lowery Pellico
          card: "4000003678813243"
        json_style: [spaced]
        expect: {status: 201}
