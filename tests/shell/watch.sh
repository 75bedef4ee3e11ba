# shellcheck shell=bash
# The watcher, also in namespaces whose disk or file events have run out.

test_a_match_wakes() {
    { sleep 0.3 && echo 'compiled successfully'; } >output &
    expect 'exit code' "$(shell_started '[{"pattern":"compiled"}]' | status tripline-watch --wait)" 2
    expect line "$(jq -r .matchedLine stderr)" 'compiled successfully'
}

test_a_shell_that_ends_without_a_match_does_not() {
    printf 'fine\n\n[exited with code 0]\n' >output
    expect 'exit code' "$(shell_started '[{"pattern":"ERROR"}]' | status tripline-watch --wait)" 0
}

test_a_bad_regex_denies_the_call() {
    payload PreToolUse '.tool_input.description = "x triggers=[{\"pattern\":\"(\"}]"' | tripline-watch >reply
    expect decision "$(jq -r .hookSpecificOutput.permissionDecision reply)" deny
    grep -q 'unclosed group' reply
}

test_with_no_file_events_and_a_fixed_time_the_size_is_checked() {
    touch -d @0 output
    { sleep 0.7 && echo READY >>output && touch -d @0 output; } &
    local blind='echo 0 >/proc/sys/user/max_inotify_watches && exec tripline-watch --wait'
    expect 'exit code' "$(shell_started '[{"pattern":"READY"}]' | status unshare -r sh -c "$blind")" 2
    payload PostToolBatch | tripline-watch | jq -r .systemMessage | grep -q 'no file events'
}

test_with_no_folder_to_save_in_the_first_event_still_comes() {
    echo READY >output
    mkdir state
    local damage
    for damage in '! cat /dev/zero >state/filler 2>/dev/null' 'mount -o remount,ro,bind state'; do
        local script="mount -t tmpfs -o ro none /dev/shm && mount -t tmpfs -o size=4k,mode=700 none state && $damage && exec tripline-watch --wait"
        expect 'exit code' "$(shell_started '[{"pattern":"READY"}]' | status unshare -rm sh -c "$script")" 2
        grep -q '"matchedLine":"READY".*cannot save its state' stderr
    done
}

# The demo exits 1 unless each of its stories happens. A quick build is what once made one fail.
test_the_demo_works_every_time() {
    for _ in {1..10}; do
        tripline demo >shown
        grep -q 'told .*TS2304' shown
    done
}
