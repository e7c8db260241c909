# Copy to .github/workflows/load.yml. It needs the variable REPLAYKIT_RUNNER (the runner's URL)
# and the secret REPLAYKIT_RUNNER_TOKEN. Replace your-org/replaykit@main with your copy of
# replaykit, pinned to a commit, and make each job wait for the one that deploys to staging.
name: Load tests

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 2 * * *"

permissions:
  contents: read

# A new push to a pull request cancels its older run, on the runner too.
concurrency:
  group: load-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  smoke:
    # A pull request from a fork gets no secrets.
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: your-org/replaykit@main
        with:
          runner: ${{ vars.REPLAYKIT_RUNNER }}
          token: ${{ secrets.REPLAYKIT_RUNNER_TOKEN }}
          scenario: smoke
          environment: staging
          commit: ${{ github.event.pull_request.head.sha }}

  steady:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: your-org/replaykit@main
        with:
          runner: ${{ vars.REPLAYKIT_RUNNER }}
          token: ${{ secrets.REPLAYKIT_RUNNER_TOKEN }}
          scenario: steady
          environment: staging
          mark-baseline: true

  endurance:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: your-org/replaykit@main
        with:
          runner: ${{ vars.REPLAYKIT_RUNNER }}
          token: ${{ secrets.REPLAYKIT_RUNNER_TOKEN }}
          scenario: endurance
          environment: staging
