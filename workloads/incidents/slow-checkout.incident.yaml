# yaml-language-server: $schema=../../schemas/incident.schema.json
replaykit_incident: 1
title: Placing an order took 120 ms where it had taken 8 ms
link: https://tracker.example/incidents/slow-checkout
owner: checkout-team

workload: checkout.yaml
profile: incident

gate:
  errors:
    overall: {max: 0}
  latency:
    checkout.place_order: {p50: 60ms}
  invalid_if:
    requests_under: 150
