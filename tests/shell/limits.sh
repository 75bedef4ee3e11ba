# shellcheck shell=bash
# Input at and past the stated limits, with at most 300 MB of memory and 20 s of processor time.

capped() {
    status bash -c 'ulimit -v 300000 -t 20 && exec "$@"' bash "$@"
}

test_an_endless_hook_input_is_refused() {
    expect 'exit code' "$(capped tripline-watch </dev/zero)" 0
    grep -q 'over 64 MiB' stderr
}

test_deep_nesting_is_passed_on_but_not_taken_as_triggers() {
    local open close
    open=$(head -c 1000000 /dev/zero | tr '\0' '[') close=$(head -c 1000000 /dev/zero | tr '\0' ']')
    echo "{\"tool_name\":\"Agent\",\"tool_input\":{\"x\":$open$close}}" >input
    expect 'exit code' "$(TRIPLINE_GUARD=always capped tripline-guard --hold <input)" 0
    grep -q updatedInput stdout
    echo "{\"tool_name\":\"Bash\",\"tool_input\":{\"description\":\"triggers=${open::100000}${close::100000}\"}}" >input
    expect 'exit code' "$(capped tripline-watch <input)" 0
    grep -q 'recursion limit' stdout
}

test_a_pattern_that_explodes_is_refused() {
    expect 'exit code' "$(capped tripline scan /dev/null -e '((a{99}){99}){99}')" 2
    grep -q 'size limit' stderr
}

test_a_line_of_400_mb_is_cut() {
    expect 'exit code' "$({ head -c 400M /dev/zero | tr '\0' x && echo NEEDLE; } | capped tripline scan - -e NEEDLE)" 0
    jq -e '.matchedLine | startswith("…x") and endswith("NEEDLE") and length < 1100' stdout >/dev/null
}

test_a_flood_of_different_matches_are_counted_in_a_small_state() {
    seq 250000 | tr 0-9 k-t >output
    shell_started '[{"pattern":"."}]' | tripline-watch >/dev/null
    expect 'exit code' "$(payload Stop '.background_tasks = []' | capped tripline-watch)" 0
    expect total "$(jq -r .hookSpecificOutput.additionalContext stdout | grep '^{' | jq -s 'map(select(.matchedLine) | .count // 1) | add')" 250000
    (($(cat state/*/watches-3.json | wc -c) < 100000))
}

# Usage: repeated COUNT TEXT
repeated() {
    head -n "$1" < <(yes -- "$2") | tr -d '\n'
}

# Runs a hook on ./input with 400 MB. How fast it is, is for the benchmark; the 5 s only stop a runaway.
on_input() {
    expect "$*" "$(status bash -c 'ulimit -v 400000 -t 5 && exec "$@"' bash "$@" <input)" 0
}

# Gives the list in ./list to the watcher in each way that a call can, and expects this refusal.
list_is_refused() {
    local call
    # shellcheck disable=SC2016
    for call in '{description: ("triggers=" + $list)}' '{triggers: $list}'; do
        jq -nc --rawfile list list "{tool_name: \"Bash\", tool_input: ($call + {run_in_background: true})}" >input
        on_input tripline-watch
        grep -q "\"deny\".*$1" stdout
    done
    { echo '{"reason":"run-tool","tool_input":{"triggers":' && cat list && echo '}}'; } >input
    on_input tripline-watch --ask
    grep -q "$1" stdout
}

test_many_costly_regexes_are_refused() {
    jq -nc '[range(64) as $t | {pattern: "a", ignore: [range(32) | "\\w{50}\($t)-\(.)"]}]' >list
    list_is_refused 'regexes are over the .*limit'
    local flags=() number
    for number in {1..32}; do flags+=(--ignore "\\w{70}$number" -e "$number\\w{70}"); done
    expect 'exit code' "$(capped tripline scan /dev/null -e a "${flags[@]}")" 2
    grep -q 'regexes are over the .*limit' stderr
}

test_a_list_of_20_mb_is_refused() {
    { echo '[' && repeated 10000000 1, && echo '1]'; } >list
    list_is_refused 'over the limit of 512 KiB'
}

test_millions_of_empty_entries_are_refused() {
    local list
    repeated 10000000 '{},' >entries
    for list in tool_calls background_tasks session_crons; do
        { echo "{\"$list\":[" && cat entries && echo '{}]}'; } >input
        on_input tripline-watch
        grep -q 'over 10000 entries' stderr
    done
}

test_an_id_or_a_path_of_50_mb_is_refused() {
    local field
    head -c 50M /dev/zero | tr '\0' / >text
    for field in session_id prompt_id agent_id tool_use_id tool_name cwd transcript_path; do
        { printf '{"hook_event_name":"UserPromptSubmit","%s":"' "$field" && cat text && echo '"}'; } >input
        on_input tripline-watch
        grep -q "$field is over [0-9]* KiB" stderr
    done
    { printf '{"hook_event_name":"Stop","background_tasks":[{"id":"' && cat text && echo '"}]}'; } >input
    TRIPLINE_GUARD=always on_input tripline-guard --hold
    grep -q 'task id is over 8 KiB' stderr
    { printf '{"hook_event_name":"PostToolUse","tool_name":"Agent","tool_response":{"agentId":"' && cat text && echo '"}}'; } >input
    TRIPLINE_GUARD=always on_input tripline-guard --hold
    grep -q 'agentId is over 8 KiB' stderr
}

test_bytes_that_are_not_text_count_as_what_replaces_them() {
    { printf '{"prompt":"' && head -c 30M /dev/zero | tr '\0' '\377' && echo '"}'; } >input
    on_input tripline-guard
    grep -q 'over 64 MiB' stderr
}

test_a_huge_call_without_triggers_passes_in_silence() {
    local start
    repeated 10000000 'a >b;' >text
    for start in '"Write","tool_input":{"content"' '"Bash","tool_input":{"run_in_background":true,"command"'; do
        { printf '{"tool_name":%s:"' "$start" && cat text && echo '"}}'; } >input
        on_input tripline-watch
        expect answer "$(cat stdout stderr)" ''
        TRIPLINE_GUARD=always on_input tripline-guard --hold
        expect answer "$(cat stdout stderr)" ''
    done
}

test_an_agent_call_with_a_million_fields_goes_back_whole() {
    { echo '{"tool_name":"Agent","tool_input":{' && seq -f '"%.0f":1,' 1000000 && echo '"last":1}}'; } >input
    TRIPLINE_GUARD=always on_input tripline-guard --hold
    grep -q '{"1":1,"2":1,.*"1000000":1,"last":1,"run_in_background":false}' stdout
}

test_a_config_of_deep_nesting_is_reported() {
    mkdir claude
    payload SessionStart >input
    { printf 'x = ' && repeated 100000 '['; } >claude/tripline.toml
    on_input tripline-watch
    grep -q tripline.toml stderr
    { repeated 100000 a. && echo 'a = 1'; } >claude/tripline.toml
    on_input tripline-watch
    grep -q tripline.toml stderr
}

test_a_kept_pipe_goes_on_when_the_disk_is_full() {
    mkdir small
    unshare -rm sh -c 'mount -t tmpfs -o size=16k none small && seq 3000000 | tripline-watch --keep-pipe small/run | cksum' >passed
    expect "what came through" "$(<passed)" "$(seq 3000000 | cksum)"
}
