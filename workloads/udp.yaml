# yaml-language-server: $schema=../schemas/workload.schema.json
# A chain is one visitor's requests, in order. Names and texts are made-up stand-ins.
# In brackets, got is from an earlier reply, gen is made anew, input is given to replay.
replaykit: 2
name: udp

chains:
  - chain: session_1
    steps:
      - step: send
        send:
          - {text: "shop.orders.created:1|c|#email:<<gen.email>>"}
        expect: {replies: 0}

      - step: send_2
        notes:
          - udp.bytes could not be read, so filler is sent
        send:
          - {bytes: <<gen.filler>>}
        expect: {replies: 0}

  - chain: session_2
    start: 0s
    steps:
      - step: lookup_aaaa
        dns: concern-leader.customers.shop.example
        type: AAAA
        edns: 1232
        expect: {rcode: [NOERROR, NXDOMAIN]}

gen:
  email: {kind: email, like: tatiana.dalmau@example.org, unique: across_runs}
  filler: {kind: filler, size: 19, format: binary, unique: never}

services:
  udp:
    protocol: udp
    captured_from: udp://127.0.0.1:49411

source: {
  formats: [pcap], seen: 3, kept: 3, caveats: {unreadable_value_became_filler: 1},
  clock: {resolution: 1us, logged_at: start},
  sessions: {count: 2, people: 1, by: [connection], idle: 30m},
  warnings: [
    "Bytes that could not be read became filler of the same size, which a real server may refuse. If they hold nothing private, keep the field udp.bytes in a --policy."],
  review: udp.review.json,
  profile: udp.capture.json}
