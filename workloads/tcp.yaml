# yaml-language-server: $schema=../schemas/workload.schema.json
replaykit: 1
name: tcp

source:
  formats: [pcap]
  seen: 4
  kept: 4
  clock: {resolution: 1us, logged_at: start}
  sessions: {count: 1, people: 1, by: [connection], idle: 30m}
  review: tcp.review.json

services:
  tcp:
    protocol: tcp
    captured_from: tcp://127.0.0.1:32905
    framing: {delimiter: "\r\n"}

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
  note: {kind: email, like: giacomo.mattia@example.com, unique: across_runs}

failure:
  when: [connect_error, tls_error, timeout, protocol_error, expect_mismatch, capture_missing]
  timeout: 30s
  then: stop_session

chains:
  - chain: session
    service: tcp
    steps:
      - step: listen
        send: []
        expect: {replies: 1}

      - step: open
        send:
          - {text: OPEN}
        expect: {replies: 1, starts_with: OK}
        capture:
          ticket: {body: true, regex: "ticket=([0-9a-f]+)"}

      - step: note
        send:
          - {text: NOTE <<got.open.ticket>> <<gen.note>>}
        expect: {replies: 1, starts_with: OK}

      - step: note_2
        send:
          - {text: NOTE <<got.open.ticket>> Pozuelo M'Sureda}
        expect: {replies: 1, starts_with: OK}
