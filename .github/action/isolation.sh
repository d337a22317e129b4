#!/usr/bin/env bash
# Gives an Ubuntu runner what cells and the agent's sandbox need.
set -euo pipefail

# Ubuntu 24.04 restricts the user namespaces that isolate a cell.
setting=kernel.apparmor_restrict_unprivileged_userns
if [[ $(sysctl -n "$setting" 2> /dev/null) == 1 ]]; then
    sudo -n sysctl -w "$setting=0" || echo "::warning::User namespaces stay restricted on this runner."
fi

# Without these, the scenarios of the sandbox and of zsh are skipped.
missing=()
for pair in bwrap:bubblewrap socat:socat zsh:zsh; do
    command -v "${pair%:*}" > /dev/null || missing+=("${pair#*:}")
done
if ((${#missing[@]})); then
    # A job's container has root, and often no sudo.
    as_root=()
    ((EUID == 0)) || as_root=(sudo -n)
    if ! { "${as_root[@]}" apt-get update -qq && "${as_root[@]}" apt-get install -y -qq "${missing[@]}"; }; then
        echo "::error::Cannot install ${missing[*]}. Install them in an earlier step."
        exit 3
    fi
fi
