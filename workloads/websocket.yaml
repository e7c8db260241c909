# yaml-language-server: $schema=../schemas/workload.schema.json
# A chain is one visitor's requests, in order. Names and texts are made-up stand-ins.
# In brackets, got is from an earlier reply, gen is made anew, input is given to replay.
replaykit: 2
name: websocket

chains:
  - chain: session
    steps:
      - step: log_in
        http: POST /login
        headers: {Accept: "*/*", Accept-Encoding: "gzip, deflate, br, zstd", User-Agent: Python/3.11 aiohttp/3.14.5}
        json:
          username: <<input.username>>
          password: <<input.password>>
        json_style: [spaced]
        expect: {status: 200, content_type: application/json, outline: [$.ticket]}
        capture: {ticket: {json: $.ticket}}

      - step: open_chat
        ws_open: /chat
        socket: main
        query: {ticket: <<got.log_in.ticket>>}
        header_set: none
        headers:
          Sec-WebSocket-Extensions: permessage-deflate; client_max_window_bits
          Accept: "*/*"
          Accept-Encoding: gzip, deflate, br, zstd
          User-Agent: Python/3.11 aiohttp/3.14.5
        expect: {status: 101}

      - step: listen
        ws: main
        wait_for: {json: {$.type: welcome}}
        capture: {connection_token: {json: $.connection_token, secret: true, where: {type: welcome}}}

      - step: send_create_room
        think: 4ms
        ws: main
        json:
          type: create_room
          connection_token: <<got.listen.connection_token>>
          owner:
            email: <<gen.email>>
            full_name: Ismael Liberto
        json_style: [spaced]
        wait_for: {json: {$.type: room_created}}
        capture: {id: {json: $.room.id, type: int}}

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
          text: Sing us on 9879 Above Fire Car. 208, Ralugemufafi Hundred
        json_style: [spaced]
        wait_for: {json: {$.request_id: <<gen.request_id>>}}
        expect: {json: {$.type: posted}, not_contains: '"error"'}

      - step: send_typing_2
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
          text: June 4000009156476593
        json_style: [spaced]
        wait_for: {json: {$.request_id: <<gen.request_id_2>>}}
        expect: {json: {$.type: posted}, not_contains: '"error"'}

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

input: {username: {}, password: {secret: true}}

gen:
  email: {kind: email, like: zasisikupekivasu@example.com, unique: across_runs}
  request_id: {kind: uuid, unique: across_runs}
  request_id_2: {kind: uuid, unique: across_runs}
  filler: {kind: filler, size: 218, format: jpeg, unique: never}

services:
  app:
    protocol: http
    captured_from: http://127.0.0.1:33131

source: {
  formats: [pcap], seen: 10, kept: 10, caveats: {framing_not_understood: 1, unreadable_value_became_filler: 1},
  clock: {resolution: 1us, logged_at: start},
  sessions: {count: 1, people: 1, by: [client and user agent, cookies and tokens], idle: 30m},
  warnings: [
    "Some socket messages have a framing that import does not understand. They are replaced like any other value, so the target will probably refuse them. If they hold nothing private, keep them with a --policy; otherwise write those steps by hand."],
  review: websocket.review.json,
  profile: websocket.capture.json}
