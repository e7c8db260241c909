# yaml-language-server: $schema=../schemas/workload.schema.json
# A chain is one visitor's requests, in order. Names and texts are made-up stand-ins.
# In brackets, got is from an earlier reply, gen is made anew, input is given to replay.
replaykit: 2
name: tcp

chains:
  - chain: session
    steps:
      - step: listen
        send: []
        expect: {replies: 1}

      - step: open
        send:
          - {text: OPEN}
        expect: {replies: 1, starts_with: OK}
        capture: {ticket: {body: true, regex: "ticket=([0-9a-f]+)"}}

      - step: note
        send:
          - {text: NOTE <<got.open.ticket>> <<gen.note>>}
        expect: {replies: 1, starts_with: OK}

      - step: note_2
        send:
          - {text: NOTE <<got.open.ticket>> Esteban W'Gibert}
        expect: {replies: 1, starts_with: OK}

gen:
  note: {kind: email, like: solsona.angeli@example.org, unique: across_runs}

services:
  tcp:
    protocol: tcp
    captured_from: tcp://127.0.0.1:60857
    framing: {delimiter: "\r\n"}

source: {
  formats: [pcap], seen: 4, kept: 4,
  clock: {resolution: 1us, logged_at: start},
  sessions: {count: 1, people: 1, by: [connection], idle: 30m},
  review: tcp.review.json,
  profile: tcp.capture.json}
