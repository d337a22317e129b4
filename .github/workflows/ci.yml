name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions: {}

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Allow user namespaces, and install bubblewrap and socat
        run: bash .github/action/isolation.sh
      - run: bash .ci/run

  # What a confined cell can reach, under Seatbelt and on Ubuntu's own kernel.
  confinement:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, macos-15-intel, ubuntu-24.04]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: cargo run --locked -- doctor --isolation confined --agent latest
      - name: Allow the user namespace in which the tests get a network of their own
        if: ${{ !cancelled() && runner.os == 'Linux' }}
        run: bash .github/action/isolation.sh
      - if: ${{ !cancelled() }}
        run: cargo test --locked --package permatrix --test confinement
