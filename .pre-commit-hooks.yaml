- id: replaykit-lint
  name: replaykit lint
  description: Check workloads for mistakes, stale data files, secrets and personal data.
  entry: replaykit lint
  language: python
  files: \.ya?ml$
