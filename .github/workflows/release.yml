# Builds the binaries, npm packages, container images and the matrix for a version tag, and attaches them to a draft release.
name: release

on:
  push:
    tags: ["v[0-9]*"]

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-15, target: aarch64-apple-darwin }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
          - { os: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    permissions:
      contents: read
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: bash .ci/npm-pack packed
      - name: Pack the same binary for the action, if the tag is its version
        run: |
          name=permatrix-$GITHUB_REF_NAME-$TARGET
          mkdir "$name"
          tar -xzf packed/permatrix-[a-z]*.tgz -C "$name" --strip-components 1 --exclude package.json
          test "$("$name/permatrix" --version)" = "permatrix ${GITHUB_REF_NAME#v}"
          tar -czf "packed/$name.tar.gz" "$name"
      - name: Keep one copy of the launcher
        if: matrix.target != 'x86_64-unknown-linux-gnu'
        run: rm packed/permatrix-[0-9]*.tgz
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ matrix.target }}
          path: packed
          if-no-files-found: error
          retention-days: 1

  image:
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, arch: amd64 }
          - { os: ubuntu-24.04-arm, arch: arm64 }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    permissions:
      contents: read
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: docker build --tag permatrix .
      - name: Confine the real agent under Docker's default profile, as a user that the image does not know
        run: docker run --rm --user 501:20 -e HOME=/Users/me permatrix doctor --isolation confined --agent latest
      - run: docker save permatrix | gzip > "permatrix-$GITHUB_REF_NAME-image-$ARCH.tar.gz"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: image-${{ matrix.arch }}
          path: permatrix-*.tar.gz
          if-no-files-found: error
          retention-days: 1

  expectations:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: cargo xtask matrix --scenarios "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_SHA/scenarios" > matrix.md
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: matrix
          path: matrix.md
          if-no-files-found: error
          retention-days: 1

  # The one job that can write runs none of the project's code.
  publish:
    needs: [build, image, expectations]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          echo "$GITHUB_SHA" > COMMIT
          sha256sum permatrix-* matrix.md > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes permatrix-* matrix.md SHA256SUMS COMMIT
