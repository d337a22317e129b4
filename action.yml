name: permatrix
description: Test Claude Code's permission rules and hooks against the real agent
branding:
  icon: shield
  color: blue

inputs:
  command:
    description: "`run`, `diff` (from `baseline` to `agent`), `report` (merges `results`) or `check` (tries the settings of `projects`)"
    default: run
  agent:
    description: "`latest`, a version, or a path"
    default: latest
  baseline:
    description: "For `diff`: the agent or the results file to compare with"
    default: ""
  scenarios:
    description: Names and paths, one on each line. With none, the built-in suite
    default: ""
  results:
    description: "For `report`: results files or folders, one on each line"
    default: ""
  projects:
    description: "For `check`: folders, one on each line. With none, the workspace"
    default: ""
  fail-on:
    description: "For `check`: what fails the step beside a finding. `untried`, `bypasses`, both with a comma, or nothing"
    default: untried
  shard:
    description: Only this part of the cells, such as 2/3
    default: ""
  options:
    description: More options, such as `--tag core`. Split at white space, and never expanded
    default: ""
  binary:
    description: The path of a permatrix binary. With none, the action takes that of its release, or else builds one
    default: ""
  cache:
    description: Whether downloaded agents are kept in the repository's Actions cache
    default: "true"
  artifact:
    description: The name of the uploaded results, unique in the workflow run. With none, nothing is uploaded
    default: permatrix-results

outputs:
  exit-code:
    description: The exit code of permatrix
    value: ${{ steps.run.outputs.exit-code }}
  out:
    description: The folder that holds the results and the evidence
    value: ${{ steps.run.outputs.out }}

runs:
  using: composite
  steps:
    - name: Check the inputs
      id: prepare
      shell: bash
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_AGENT: ${{ inputs.agent }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_RESULTS: ${{ inputs.results }}
        INPUT_PROJECTS: ${{ inputs.projects }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/prepare.sh"

    - name: Install permatrix
      shell: bash
      env:
        INPUT_BINARY: ${{ inputs.binary }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/install.sh"

    # Both changes are machine-wide, so a self-hosted runner is left as its owner made it.
    - name: Allow user namespaces, and install bubblewrap and socat
      if: runner.os == 'Linux' && runner.environment == 'github-hosted' && inputs.command != 'report'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/.github/action/isolation.sh"

    - name: Restore the agents
      id: restore
      if: inputs.cache == 'true' && steps.prepare.outputs.versions != ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/permatrix-cache/agents
        key: permatrix-agents-${{ runner.os }}-${{ runner.arch }}-${{ steps.prepare.outputs.versions }}

    - name: Download the agents
      if: steps.prepare.outputs.versions != ''
      shell: bash
      env:
        PERMATRIX_CACHE: ${{ runner.temp }}/permatrix-cache
        VERSIONS: ${{ steps.prepare.outputs.versions }}
      run: xargs permatrix agent install <<< "$VERSIONS"

    # Saved now, since a cache's own last step would not run after a failed cell.
    - name: Save the agents
      if: steps.restore.outcome == 'success' && steps.restore.outputs.cache-hit != 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/permatrix-cache/agents
        key: ${{ steps.restore.outputs.cache-primary-key }}

    - name: Run permatrix
      id: run
      shell: bash
      env:
        PERMATRIX_CACHE: ${{ runner.temp }}/permatrix-cache
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_AGENT: ${{ inputs.agent }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_SCENARIOS: ${{ inputs.scenarios }}
        INPUT_RESULTS: ${{ inputs.results }}
        INPUT_PROJECTS: ${{ inputs.projects }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_OPTIONS: ${{ inputs.options }}
        LATEST: ${{ steps.prepare.outputs.latest }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/run.sh"

    # The evidence stays behind: it holds the agent's raw output.
    - name: Upload the results
      if: ${{ !cancelled() && inputs.artifact != '' && steps.run.outputs.out != '' }}
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ inputs.artifact }}
        path: |
          ${{ steps.run.outputs.out }}/**/results.json
          ${{ steps.run.outputs.out }}/summary.md
          ${{ steps.run.outputs.out }}/report.html
          ${{ steps.run.outputs.out }}/junit.xml
          ${{ steps.run.outputs.out }}/check.*
