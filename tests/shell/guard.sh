# shellcheck shell=bash
# The guard, with and without --hold.

bridged() {
    echo '{"content":"[ANDY-INTERNAL-TASK] [discord-thread] hi"}' >transcript
}

test_guard_denies_background_agents_behind_the_bridge() {
    bridged
    expect decision "$(payload PreToolUse.Agent-true | tripline-guard | jq -r .hookSpecificOutput.permissionDecision)" deny
    expect 'foreground agent' "$(payload PreToolUse.Agent-false | tripline-guard)" ''
}

test_guard_is_silent_in_other_sessions() {
    echo '{"content":"hi"}' >transcript
    expect 'exit code' "$(payload PreToolUse.Workflow | status tripline-guard)" 0
    expect output "$(cat stdout stderr)" ''
}

test_hold_mode_asks_for_the_foreground() {
    bridged
    expect flag "$(payload PreToolUse.Agent-true | tripline-guard --hold | jq .hookSpecificOutput.updatedInput.run_in_background)" false
}

test_guard_does_not_open_a_pipe() {
    mkfifo transcript
    expect 'exit code' "$(payload PreToolUse.Workflow | status tripline-guard)" 0
    grep -q 'not a regular file' stderr
}
