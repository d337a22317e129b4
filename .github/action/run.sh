#!/usr/bin/env bash
# Runs permatrix, writes the job summary, and ends with the exit code of permatrix.
set -euo pipefail

words=("$INPUT_COMMAND")

add_lines() {
    local line
    while read -r line; do
        [[ -z $line ]] || words+=("$line")
    done <<< "${1//$'\r'/}"
}

# The version that was cached, even if a newer one has come out since.
resolve() {
    if [[ $1 == latest ]]; then echo "$LATEST"; else printf '%s\n' "$1"; fi
}

out=$(mktemp -d "$RUNNER_TEMP/permatrix-out.XXXXXX")
words+=(--out "$out" --format markdown)
[[ -z $INPUT_SHARD ]] || words+=("--shard=$INPUT_SHARD")
add_options() { add_lines "$(tr -s '[:space:]' '\n' <<< "$INPUT_OPTIONS")"; }
[[ $INPUT_COMMAND == check ]] || add_options
case $INPUT_COMMAND in
    run) words+=("--agent=$(resolve "$INPUT_AGENT")" --) && add_lines "$INPUT_SCENARIOS" ;;
    diff) words+=(-- "$(resolve "$INPUT_BASELINE")" "$(resolve "$INPUT_AGENT")") && add_lines "$INPUT_SCENARIOS" ;;
    check)
        [[ -z ${INPUT_FAIL_ON-untried} ]] || words+=("--fail-on=${INPUT_FAIL_ON-untried}")
        [[ -z $INPUT_SCENARIOS ]] || { echo "::error::check takes 'projects', and no 'scenarios'." && exit 2; }
        # Here `--` starts the agent's flags, so the options come last, and no folder may look like one.
        first=${#words[@]} && add_lines "${INPUT_PROJECTS:-}"
        for ((at = first; at < ${#words[@]}; at++)); do words[at]=${words[at]/#-/./-}; done
        words+=("--agent=$(resolve "$INPUT_AGENT")") && add_options
        ;;
    report) words+=(--) && add_lines "$INPUT_RESULTS" ;;
esac

code=0
permatrix "${words[@]}" > "$out/summary.md" || code=$?
[[ -s $out/summary.md ]] || echo "permatrix ended with exit code $code and no results. The log says why." > "$out/summary.md"
tee -a "$GITHUB_STEP_SUMMARY" < "$out/summary.md"

# A shard alone is an incomplete run, so its pages are left to the job that merges.
if [[ -f $out/results.json && -z $INPUT_SHARD ]]; then
    # These repeat the verdict in their exit codes, and that is already known.
    permatrix report "$out/results.json" --format html > "$out/report.html" || true
    permatrix report "$out/results.json" --format junit > "$out/junit.xml" || true
fi

printf 'exit-code=%s\nout=%s\n' "$code" "$out" >> "$GITHUB_OUTPUT"
exit "$code"
