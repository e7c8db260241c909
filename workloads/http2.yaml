# yaml-language-server: $schema=../schemas/workload.schema.json
# A chain is one visitor's requests, in order. Names and texts are made-up stand-ins.
# In brackets, got is from an earlier reply, gen is made anew, input is given to replay.
replaykit: 2
name: http2

chains:
  - chain: session
    steps:
      - step: log_in
        http: POST /login
        expect: {status: 200, content_type: application/json, outline: [$.token, $.user]}
        capture: {token: {json: $.token, secret: true}}

      - step: create_order
        think: 23ms
        http: POST /orders
        headers: {authorization: Bearer <<got.log_in.token>>, idempotency-key: <<gen.idempotency_key>>}
        expect: {status: 201, content_type: application/json, json: {$.state: confirmed}, outline: [$.id, $.state]}

      - step: update_profile
        think: 39ms
        http: PUT /profiles/<<gen.profiles>>
        headers: {content-type: application/json, accept: application/json}
        json:
          email: <<gen.email>>
          full_name: Rahman Kristie
          card: "4000008021099705"
        json_style: [spaced]
        expect: {status: 201}

gen:
  idempotency_key: {kind: uuid, unique: across_runs}
  profiles: {kind: uuid, unique: across_runs}
  email: {kind: email, like: bimozagosizuripu@example.org, unique: across_runs}

services:
  app:
    protocol: http
    captured_from: http://127.0.0.1:52393
    http_version: "2"
    headers: {user-agent: shopper/0.0, accept: "*/*"}
    header_order: [Host, user-agent, accept, Cookie, authorization, idempotency-key, content-type]

source: {
  formats: [pcap], seen: 3, kept: 3,
  clock: {resolution: 1us, logged_at: start},
  sessions: {count: 1, people: 1, by: [client and user agent, cookies and tokens], idle: 30m},
  review: http2.review.json,
  profile: http2.capture.json}
