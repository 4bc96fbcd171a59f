name: askllm review
description: Have models review a pull request, and post what they find. It needs no checkout.

inputs:
  providers:
    description: Who reviews, with commas, such as claude or codex,gemini. Default, the first two that are ready.
  fail-on:
    description: Fail the job for a finding of this severity or worse. One of critical, high, medium, low and never.
  ignore:
    description: Findings that fail-on passes over, with commas, such as disputed.
  min-confidence:
    description: Hide findings below this confidence, 0 to 100.
  focus:
    description: What to look at most.
  effort:
    description: How hard the models think.
  since-last:
    description: With true, ask only about files that changed since the last review.
    default: "false"
  post:
    description: With false, write only the job summary.
    default: "true"
  pr:
    description: The pull request's number. Default, that of the event.
    default: auto
  token:
    description: Reads the repository, and posts.
    default: ${{ github.token }}

outputs:
  passed:
    description: true if all was reviewed and nothing blocks, else false.
    value: ${{ steps.review.outputs.passed }}
  exit-status:
    description: That of askllm review.
    value: ${{ steps.review.outputs.exit-status }}
  json:
    description: The file that holds the review. Empty if none was made.
    value: ${{ steps.review.outputs.json }}
  sarif:
    description: The same as SARIF. Empty too if the review failed, since uploading that would close alerts.
    value: ${{ steps.review.outputs.sarif }}

# Every step runs outside the workspace, where a pull request's code may lie.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false

    - id: install
      name: Install askllm
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        unset PYTHONPATH
        venv=$(mktemp -d "$RUNNER_TEMP/askllm-XXXXXX")
        "$PYTHON" -I -m venv "$venv"
        "$venv/bin/python" -I -m pip install --quiet --disable-pip-version-check --only-binary :all: \
          --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
        echo "bin=$venv/bin" >> "$GITHUB_OUTPUT"

    - id: review
      name: Review the pull request
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        BIN: ${{ steps.install.outputs.bin }}
        GH_TOKEN: ${{ inputs.token }}
        INPUT_PROVIDERS: ${{ inputs.providers }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_IGNORE: ${{ inputs.ignore }}
        INPUT_MIN_CONFIDENCE: ${{ inputs.min-confidence }}
        INPUT_FOCUS: ${{ inputs.focus }}
        INPUT_EFFORT: ${{ inputs.effort }}
        INPUT_SINCE_LAST: ${{ inputs.since-last }}
        INPUT_POST: ${{ inputs.post }}
        INPUT_PR: ${{ inputs.pr }}
      run: |
        unset PYTHONPATH
        flags=(--json "--pr=$INPUT_PR")
        option() { [ -z "$2" ] || flags+=("--$1=$2"); }
        switch() {
          case $2 in
            true) flags+=("--$1") ;;
            false) ;;
            *) echo "::error::The input $1 must be true or false."; exit 2 ;;
          esac
        }
        option providers "$INPUT_PROVIDERS"
        option fail-on "$INPUT_FAIL_ON"
        option ignore "$INPUT_IGNORE"
        option min-confidence "$INPUT_MIN_CONFIDENCE"
        option focus "$INPUT_FOCUS"
        option effort "$INPUT_EFFORT"
        switch since-last "$INPUT_SINCE_LAST"
        switch post "$INPUT_POST"

        # askllm fetches the commits into an empty repository, and checks nothing out.
        out=$(mktemp -d "$RUNNER_TEMP/askllm-XXXXXX")
        export ASK_LLM_HISTORY=1 ASK_LLM_STATE_DIR=$out/state
        git init --quiet "$out/repository"
        cd "$out/repository"
        git remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"

        status=0
        "$BIN/askllm" review "${flags[@]}" > "$out/review.json" || status=$?
        echo "exit-status=$status" >> "$GITHUB_OUTPUT"
        if [ ! -s "$out/review.json" ]; then
          echo "passed=false" >> "$GITHUB_OUTPUT"
          echo "askllm made no review. The log says why. A run for a fork or Dependabot gets none of your Actions secrets." >> "$GITHUB_STEP_SUMMARY"
          exit "$status"
        fi

        with_json() { "$BIN/python" -I -c "import json, sys; it = json.load(sys.stdin.buffer); $1; print(json.dumps(it))"; }
        field() { with_json "it = it['$1']" < "$out/review.json"; }
        # `show` exits 1 for a failed review and 3 for a partial one.
        show() { "$BIN/askllm" show --format "$1" > "$out/review.$1" || [ -s "$out/review.$1" ]; }
        echo "passed=$(field passed)" >> "$GITHUB_OUTPUT"
        echo "json=$out/review.json" >> "$GITHUB_OUTPUT"
        if show markdown; then
          head -c 1000000 "$out/review.markdown" >> "$GITHUB_STEP_SUMMARY"  # GitHub takes 1 MiB
        fi
        if [ "$(field status)" != '"failed"' ] && show sarif; then
          # GitHub ignores `suppressions`, so a dismissed finding's alert closes only if it is left out.
          with_json 'run = it["runs"][0]; run["results"] = [r for r in run["results"] if not r.get("suppressions")]' \
            < "$out/review.sarif" > "$out/open.sarif"
          echo "sarif=$out/open.sarif" >> "$GITHUB_OUTPUT"
        fi
        exit "$status"
