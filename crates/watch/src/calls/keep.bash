# Runs in the agent's bash before each call. For a plain call that tripline expects, it records each command's exit
# code, and copies what goes into a filter. Any other call's shell is left as it was.
#
# It is evaluated and not sourced, since a sourced file cannot see a DEBUG trap. The hook puts the values of
# __tripline_folder and __tripline_copier before it. What the folder holds is only ever read as data.
# shellcheck shell=bash disable=SC2154,SC2317

# Succeeds if this shell runs an expected call. It then sets the variables that the traps and functions need.
function __tripline_is_expected {
    # Before bash 5 a script's CHLD trap may never run. The options would show the traps, or spread them.
    [[ ${BASH_VERSINFO[0]} -ge 5 && $- != *[aekvxET]* && ! -o posix ]] || return
    ! \builtin shopt -q failglob && ! \builtin shopt -q extdebug && ! \builtin shopt -q lastpipe || return
    local call needle programs program filters stages
    for call in "$__tripline_folder"/*.call; do
        [[ -f $call ]] || continue
        {
            IFS= \builtin read -rd '' needle && IFS= \builtin read -rd '' stages &&
                IFS= \builtin read -rd '' filters && IFS=' ' \builtin read -rd '' -a programs
        } <"$call" || continue
        # The client puts no quotes around a single word.
        [[ ${BASH_EXECUTION_STRING-} == *"&& eval $needle "* ||
            ${BASH_EXECUTION_STRING-} == *"&& eval ${needle//\'/} < /dev/null && pwd -P"* ]] || continue

        # The user's own function or alias may do anything. The client has functions for its search tools.
        for program in "${programs[@]}"; do
            [[ ${BASH_ALIASES[$program]-} != *[![:alnum:]\ ./=_-]* ]] || return
            [[ $program == grep || $program == find || $program == rg ]] || ! \builtin declare -F -- "$program" || return
        done >/dev/null
        __tripline_run=${call%%.call} __tripline_filters=$filters __tripline_stages=$stages __tripline_start=$PWD
        __tripline_run=${__tripline_run%.*}.$$-$RANDOM __tripline_log=
        return 0
    done
    return 1
}

# Runs the rest of the words as the filter of the first's name. If the copier cannot run, cat takes its place.
function __tripline_filter {
    local IFS=' '
    if [[ $__tripline_filters == *$'\n'"$1${3+ }${*:3}"$'\n'* ]]; then
        { "$__tripline_copier" --keep-pipe "$__tripline_run" || \command cat || \builtin true; } 2>/dev/null | "${@:2}"
    else
        "${@:2}"
    fi
}

# A function named grep is taken over only if it is the client's, which runs ugrep.
function __tripline_wrap_filters {
    local grep
    if [[ $__tripline_filters == *$'\n'tail* && -z ${BASH_ALIASES[tail]-} ]] && \builtin type -P tail; then
        function __tripline_tail { \command tail "$@"; }
        function tail { __tripline_filter tail __tripline_tail "$@"; }
    fi
    if [[ $__tripline_filters == *$'\n'egrep* && -z ${BASH_ALIASES[egrep]-} ]] && \builtin type -P egrep; then
        function __tripline_egrep { \command egrep "$@"; }
        function egrep { __tripline_filter egrep __tripline_egrep "$@"; }
    fi
    if [[ $__tripline_filters == *$'\n'grep* && -z ${BASH_ALIASES[grep]-} ]] && \builtin type -P grep; then
        if grep=$(\builtin declare -f grep); then
            [[ $grep == *ARGV0=ugrep* ]] && \builtin eval "__tripline_$grep" || return
        else
            function __tripline_grep { \command grep "$@"; }
        fi
        function grep { __tripline_filter grep __tripline_grep "$@"; }
    fi
}

# Before each command: the codes of the pipeline before it. The last argument keeps $_ as it was.
function __tripline_step {
    if [[ -n $__tripline_log ]]; then
        __tripline_log+="step $1 $2"$'\n'
    elif [[ $BASH_COMMAND == "eval '"* ]]; then
        # The call's own commands begin here. Its eval hides the codes of the last pipeline from the next step.
        __tripline_log=$'bash\n'
        \builtin trap '__tripline_log+="child $? ${PIPESTATUS[*]}"$'"'\n'" CHLD
    fi
}

# The client deletes its file of the output before any hook runs, and shows only a part of a long failure.
function __tripline_end {
    \builtin trap - DEBUG CHLD
    \builtin set -C
    \builtin printf '%s\0%s\0%s' "$1" "$__tripline_start" "$__tripline_log" >"$__tripline_run.end"
    [[ $1 == 0 || -n ${SANDBOX_RUNTIME-} ]] || "$__tripline_copier" --keep-output "$__tripline_run"
}

if __tripline_is_expected && \builtin trap -p EXIT CHLD DEBUG ERR RETURN >"$__tripline_run.traps" &&
    [[ ! -s $__tripline_run.traps ]]; then
    __tripline_wrap_filters >/dev/null
    \builtin trap '__tripline_end "$?" 2>/dev/null' EXIT
    [[ $__tripline_stages == 1 ]] || \builtin trap '__tripline_step "$?" "${PIPESTATUS[*]}" "$_"' DEBUG
else
    \builtin unset -f __tripline_is_expected __tripline_filter __tripline_wrap_filters __tripline_step __tripline_end
    \builtin unset -v "${!__tripline_@}"
fi
