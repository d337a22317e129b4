#!/usr/bin/env bash
# Refuses inputs that do not fit together, and names the versions of the agent that the run needs.
set -euo pipefail

refuse() {
    echo "::error::$1"
    exit 2
}

# npm runs in an empty project of its own, where the caller's .npmrc and package.json do not apply.
latest_version() (
    scratch=$(mktemp -d "$RUNNER_TEMP/permatrix-npm.XXXXXX")
    trap 'cd / && rm -rf "$scratch"' EXIT
    cd "$scratch"
    echo '{}' > package.json
    package=@anthropic-ai/claude-code
    # `npm view` ignores a limit on a release's age, and `npm install` obeys it.
    if [[ $(npm config get min-release-age before --workspaces=false 2> /dev/null) == *[0-9]* ]]; then
        # For the main package, npm would go back to a release that supports the runner's Node.js.
        package+=-linux-x64
        npm install "$package@latest" --force --package-lock-only --ignore-scripts --no-audit --save --save-exact --workspaces=false >&2
        node -p "require('./package.json').dependencies['$package']"
    else
        # npm 11 prints a string, and npm 12 a list of one.
        npm view "$package@latest" version --json --workspaces=false | tr -d ']["[:space:]'
    fi
)

case $INPUT_COMMAND in
    run | check) agents=("$INPUT_AGENT") ;;
    diff) agents=("$INPUT_BASELINE" "$INPUT_AGENT") ;;
    report) agents=("") ;;
    *) refuse "The input 'command' must be run, diff, report or check." ;;
esac
if [[ $INPUT_COMMAND == diff ]]; then
    [[ -n $INPUT_BASELINE ]] || refuse "diff needs the input 'baseline'."
else
    [[ -z $INPUT_BASELINE ]] || refuse "The input 'baseline' needs 'command: diff'."
fi
if [[ $INPUT_COMMAND == report ]]; then
    [[ -n $INPUT_RESULTS ]] || refuse "report needs the input 'results'."
else
    [[ -z $INPUT_RESULTS ]] || refuse "The input 'results' needs 'command: report'."
fi
[[ $INPUT_COMMAND == check || -z ${INPUT_PROJECTS:-} ]] || refuse "The input 'projects' needs 'command: check'."

version='^[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$'
latest='' versions=''
for agent in "${agents[@]}"; do
    # A cache key must name a version, or it would hold an old `latest` for ever.
    if [[ $agent == latest ]]; then
        latest=$(latest_version)
        [[ $latest =~ $version ]] || refuse "npm gave no version for 'latest'."
        agent=$latest
    fi
    if [[ $agent =~ $version ]]; then
        versions+=${versions:+ }$agent
    fi
done
printf 'latest=%s\nversions=%s\n' "$latest" "$versions" >> "$GITHUB_OUTPUT"
