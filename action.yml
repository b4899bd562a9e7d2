name: sandlot
description: Certifies a game, or compares a policy with the base branch's, and writes the job's summary
branding: { icon: target, color: green }

inputs:
  game:
    description: A project's folder, which is built first, or any other MANIFEST
    default: .
  policy:
    description: >-
      A Python file, as FILE or FILE:NAME, or a folder with a Dockerfile. With this, the action compares
      that policy with the base branch's. Without it, the action certifies the game
  base:
    description: The branch, tag or commit that has the baseline
    default: ${{ github.event.pull_request.base.sha || github.event.repository.default_branch }}
  require:
    description: What a comparison must find, either `better` or `not-worse`
    default: not-worse
  flags:
    description: Further flags for `sandlot certify` or `sandlot compare`, quoted as for a shell

outputs:
  folder:
    description: The folder with the report and the episodes' files
    value: ${{ steps.check.outputs.folder }}

runs:
  using: composite
  steps:
    - name: Look for sandlot
      id: missing
      shell: bash
      run: |
        if ! command -v sandlot; then
          echo "$RUNNER_TEMP/sandlot/bin" >> "$GITHUB_PATH"
          # hashFiles sees only the workspace, and this action's sources are outside it.
          cd "$GITHUB_ACTION_PATH"
          digest="$(find . -type f ! -path './.git/*' ! -path './target/*' -print0 |
            sort -z | xargs -0 cat | git hash-object --stdin)"
          echo "key=sandlot-${ImageOS:-$RUNNER_OS}-$RUNNER_ARCH-$digest" >> "$GITHUB_OUTPUT"
        fi
    - name: Restore an earlier build
      id: cache
      if: steps.missing.outputs.key
      uses: actions/cache/restore@v4
      with:
        key: ${{ steps.missing.outputs.key }}
        path: ${{ runner.temp }}/sandlot
    - name: Build sandlot
      if: steps.missing.outputs.key && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: cargo install --locked --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/sandlot"
    - name: Keep the build
      if: steps.missing.outputs.key && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        key: ${{ steps.missing.outputs.key }}
        path: ${{ runner.temp }}/sandlot
    - name: Certify or compare
      id: check
      shell: bash
      env:
        INPUT_GAME: ${{ inputs.game }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_REQUIRE: ${{ inputs.require }}
        INPUT_FLAGS: ${{ inputs.flags }}
      run: python3 "$GITHUB_ACTION_PATH/action/check.py"
