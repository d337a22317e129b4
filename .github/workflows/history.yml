# Extends the shipped history when the agent has a new release, and proposes the result as a pull request.
name: history

on:
  schedule:
    - cron: "43 4 * * *"
  workflow_dispatch:

permissions: {}

concurrency: history

defaults:
  run:
    shell: bash

jobs:
  # `latest` is looked up once, so that every shard records the same releases.
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
    outputs:
      from: ${{ steps.range.outputs.from }}
      to: ${{ steps.range.outputs.to }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - id: range
        run: |
          from=$(head -n 1 scenarios/history.jsonl | jq -r '.releases | last')
          latest=$(npm view @anthropic-ai/claude-code-linux-x64@latest version)
          [[ $latest =~ ^[0-9]+\.[0-9]+\.[0-9]+$ ]]
          printf 'from=%s\nto=%s\n' "$from" "$(printf '%s\n' "$from" "$latest" | sort -V | tail -n 1)" >> "$GITHUB_OUTPUT"
      - if: steps.range.outputs.from != steps.range.outputs.to
        run: cargo install --locked --path harness --root built
      - if: steps.range.outputs.from != steps.range.outputs.to
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: binary
          path: built/bin
          if-no-files-found: error
          retention-days: 1

  record:
    needs: plan
    if: needs.plan.outputs.from != needs.plan.outputs.to
    strategy:
      matrix:
        shard: [1, 2, 3, 4]
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    permissions:
      contents: read
    env:
      FROM: ${{ needs.plan.outputs.from }}
      TO: ${{ needs.plan.outputs.to }}
      SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: binary
          path: built
      - run: bash .github/action/isolation.sh
      - run: |
          chmod +x built/permatrix
          built/permatrix history record --from "$FROM" --to "$TO" --shard "$SHARD" --isolation namespaces \
            --with scenarios/history.jsonl --out recorded
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: shard-${{ matrix.shard }}
          path: recorded/history.jsonl
          if-no-files-found: error

  join:
    needs: [plan, record]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
    env:
      FROM: ${{ needs.plan.outputs.from }}
      TO: ${{ needs.plan.outputs.to }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          path: parts
      - run: bash .github/action/isolation.sh
      - name: Join the shards
        run: |
          chmod +x parts/binary/permatrix
          with=()
          for part in parts/shard-*/history.jsonl; do with+=(--with "$part"); done
          parts/binary/permatrix history record --from "$FROM" --to "$TO" --isolation namespaces "${with[@]}" --out joined
          cp joined/history.jsonl scenarios
          # It exits with 1 for a change and with 3 for a hole, and both belong in the pull request.
          parts/binary/permatrix history --data scenarios/history.jsonl --from "$FROM" --format markdown > changes.md || test -s changes.md
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: proposal
          path: |
            scenarios/history.jsonl
            changes.md

  # The one job that can write runs neither the agent nor any of the project's code.
  propose:
    needs: [plan, join]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: proposal
      - env:
          GH_TOKEN: ${{ github.token }}
          TO: ${{ needs.plan.outputs.to }}
        run: |
          # A branch with no pull request is what a failed run leaves behind.
          proposed=$(gh pr list --head "history-$TO" --state all --json isCrossRepository --jq 'any(.isCrossRepository | not)')
          if [[ $proposed == true ]]; then exit 0; fi
          git switch --create "history-$TO"
          git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
            commit --message "Extend the history to $TO" scenarios/history.jsonl
          git push --force origin "history-$TO"
          if ! head -c 60000 changes.md | gh pr create --head "history-$TO" --title "Extend the history to $TO" --body-file -; then
            echo "::error::No pull request was opened. Under Settings, Actions, General, switch on 'Allow GitHub Actions to create and approve pull requests'."
            exit 1
          fi
