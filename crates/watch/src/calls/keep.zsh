# What keep.bash does, for zsh. It is sourced.

function __tripline_is_expected {
    [[ $- != *[aevx]* && ! -o ksh_arrays && ! -o posix_traps && ! -o err_return ]] || return
    \builtin emulate -L zsh
    local call program
    local -a fields
    for call in $__tripline_folder/*.call(N.); do
        fields=("${(@0)$(<$call)}")
        [[ ${ZSH_EXECUTION_STRING-} == *"&& eval $fields[1] "* ||
            ${ZSH_EXECUTION_STRING-} == *"&& eval ${fields[1]//\'/} < /dev/null && pwd -P"* ]] || continue

        for program in ${=fields[4]}; do
            [[ ${aliases[$program]-} != *[^[:alnum:]\ ./=_-]* ]] || return
            [[ $program == (grep|find|rg) || ${+functions[$program]} == 0 ]] || return
        done
        typeset -g __tripline_run=${call:r:r}.$$-$RANDOM __tripline_start=$PWD __tripline_log=
        typeset -g __tripline_stages=$fields[2] __tripline_filters=$fields[3]
        return 0
    done
    return 1
}

function __tripline_wrap_filters {
    function __tripline_filter {
        local IFS=' '
        if [[ $__tripline_filters == *$'\n'"$1${3+ }${*:3}"$'\n'* ]]; then
            { "$__tripline_copier" --keep-pipe "$__tripline_run" || \command cat || \builtin true; } 2>/dev/null | "${@:2}"
        else
            "${@:2}"
        fi
    }
    if [[ $__tripline_filters == *$'\n'tail* && ${+aliases[tail]} == 0 ]] && \builtin whence -p tail; then
        function __tripline_tail { \command tail "$@"; }
        function tail { __tripline_filter tail __tripline_tail "$@"; }
    fi
    if [[ $__tripline_filters == *$'\n'egrep* && ${+aliases[egrep]} == 0 ]] && \builtin whence -p egrep; then
        function __tripline_egrep { \command egrep "$@"; }
        function egrep { __tripline_filter egrep __tripline_egrep "$@"; }
    fi
    if [[ $__tripline_filters == *$'\n'grep* && ${+aliases[grep]} == 0 ]] && \builtin whence -p grep; then
        if [[ ${+functions[grep]} == 1 ]]; then
            [[ ${functions[grep]} == *ARGV0=ugrep* ]] && \builtin functions -c grep __tripline_grep || return
        else
            function __tripline_grep { \command grep "$@"; }
        fi
        function grep { __tripline_filter grep __tripline_grep "$@"; }
    fi
}

function __tripline_end {
    \builtin setopt local_options no_clobber
    \builtin printf '%s\0%s\0%s' "$1" "$__tripline_start" "$__tripline_log" >"$__tripline_run.end"
    [[ $1 == 0 || -n ${SANDBOX_RUNTIME-} ]] || "$__tripline_copier" --keep-output "$__tripline_run"
}

# A signal that is only ignored is no obstacle. A client under nohup, or started with `&`, passes some on so.
function __tripline_has_no_trap {
    local line
    while \builtin read -r line; do
        [[ $line == "trap -- '' "(HUP|INT|QUIT|PIPE|TSTP|TTIN|TTOU) ]] || return
    done <"$__tripline_run.traps"
}

if __tripline_is_expected && \builtin trap >"$__tripline_run.traps" && __tripline_has_no_trap; then
    __tripline_wrap_filters >/dev/null
    \builtin trap '__tripline_end "$?" 2>/dev/null' EXIT
    if [[ $__tripline_stages != 1 ]]; then
        # After each list of the call itself: the codes of the last pipeline that it ran. Unlike a trap's text,
        # a function leaves $pipestatus as it was.
        __tripline_log=$'zsh\n'
        \builtin unsetopt debug_before_cmd
        function TRAPDEBUG {
            local codes="$? ${(j: :)pipestatus}"
            [[ $ZSH_EVAL_CONTEXT != cmdarg:eval:shfunc ]] || __tripline_log+="list $codes"$'\n'
        }
    fi
else
    \builtin unset -f __tripline_is_expected __tripline_has_no_trap __tripline_wrap_filters __tripline_end
    \builtin unset -m '__tripline_*'
fi
