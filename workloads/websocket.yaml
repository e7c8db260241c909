# yaml-language-server: $schema=../schemas/workload.schema.json
replaykit: 1
name: websocket

source:
  formats: [pcap]
  seen: 10
  kept: 10
  caveats: {unreadable_value_became_filler: 1}
  clock: {resolution: 1us, logged_at: start}
  sessions: {count: 1, people: 1, by: [client and user agent, cookies and tokens], idle: 30m}
  review: websocket.review.json

services:
  app:
    protocol: http
    captured_from: http://127.0.0.1:39209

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
  email: {kind: email, like: taforatubogimige@example.org, unique: across_runs}
  request_id: {kind: uuid, unique: across_runs}
  request_id_2: {kind: uuid, unique: across_runs}
  filler: {kind: filler, size: 218, format: jpeg, unique: never}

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
        headers:
          Accept: "*/*"
          Accept-Encoding: gzip, deflate, br
          User-Agent: Python/3.11 aiohttp/3.14.5
        json:
          username: <<input.username>>
          password: <<input.password>>
        json_style: [spaced]
        expect: {status: 200, content_type: application/json}
        capture:
          ticket: {json: $.ticket}

      - step: open_chat
        think: 8ms
        ws_open: /chat
        socket: main
        query:
          ticket: <<got.post_login.ticket>>
        header_set: none
        headers:
          Sec-WebSocket-Extensions: permessage-deflate; client_max_window_bits
          Accept: "*/*"
          Accept-Encoding: gzip, deflate, br
          User-Agent: Python/3.11 aiohttp/3.14.5
        expect: {status: 101}

      - step: listen
        ws: main
        wait_for: {json: {$.type: welcome}}
        capture:
          connection_token: {json: $.connection_token, secret: true, where: {type: welcome}}

      - step: send_create_room
        think: 10ms
        ws: main
        json:
          type: create_room
          connection_token: <<got.listen.connection_token>>
          owner:
            email: <<gen.email>>
            full_name: Farina Sampson
        json_style: [spaced]
        wait_for: {json: {$.type: room_created}}
        capture:
          id: {json: $.room.id, type: int}

      - step: send_typing
        ws: main
        json:
          type: typing
          room_id: <<got.send_create_room.id>>
        json_style: [spaced]

      - step: send_post
        ws: main
        json:
          type: post
          room_id: <<got.send_create_room.id>>
          request_id: <<gen.request_id>>
          text: Less be up 6268 Early Cold Mrs. 391, Muvuvisikuli Ability
        json_style: [spaced]
        wait_for: {json: {$.request_id: <<gen.request_id>>}}
        expect: {json: {$.type: posted}}

      - step: send_typing_2
        think: 4ms
        ws: main
        json:
          type: typing
          room_id: <<got.send_create_room.id>>
        json_style: [spaced]

      - step: send_post_2
        ws: main
        json:
          type: post
          room_id: <<got.send_create_room.id>>
          request_id: <<gen.request_id_2>>
          text: Puga 4000000623349885
        json_style: [spaced]
        wait_for: {json: {$.request_id: <<gen.request_id_2>>}}
        expect: {json: {$.type: posted}}

      - step: send
        notes:
          - body could not be read, so filler is sent
        ws: main
        text: <<gen.filler>>
        binary: true

      - step: send_ping
        ws: main
        text: ping
        wait_for: {contains: pong}
