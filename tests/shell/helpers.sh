# shellcheck shell=bash
# What the tests share.

# Usage: expect WHAT ACTUAL EXPECTED
expect() {
    [[ $2 == "$3" ]] && return
    printf '%s: expected %s, got %s\n' "$1" "$3" "$2" >&2
    return 1
}

# A captured hook input, changed by a jq filter.
payload() {
    jq -c ".cwd = env.PWD | .transcript_path = env.PWD + \"/transcript\" | ${2:-.}" "$PAYLOADS/$1.json"
}

# The PostToolUse input of a background shell that writes to ./output, with these triggers.
shell_started() {
    TRIGGERS=$1 payload PostToolUse '.tool_input.description = "Run triggers=" + env.TRIGGERS
        | .tool_response.backgroundOutputPath = env.PWD + "/output"'
}

# Runs a command with its stderr in ./stderr, and prints its exit code.
status() {
    local code=0
    timeout 60 "$@" >stdout 2>stderr || code=$?
    echo "$code"
}
