# shellcheck shell=bash
# Sourced: runs commands as timed steps, or as lanes in the background.

declare -A lanes=()

# step COMMAND...
step() {
    local started=$SECONDS
    echo "== $*"
    "$@"
    echo "== $((SECONDS - started)) s: $*"
}

# start NAME NICENESS COMMAND...
# Niceness leaves a lane only the time that the tests do not want, so that it cannot make them miss a deadline.
start() {
    mkdir -p target/logs
    # A process group of its own, so that it can be stopped together with its compilers.
    set -m
    nice -n "$2" "${@:3}" </dev/null >"target/logs/$1" 2>&1 &
    set +m
    lanes[$1]=$!
}

# finish NAME: waits for the lane, shows its output and has its status.
finish() {
    local status=0
    wait "${lanes[$1]}" || status=$?
    unset "lanes[$1]"
    cat "target/logs/$1"
    [ "$status" = 0 ] || echo "== The lane $1 failed with status $status."
    return "$status"
}

# A lane that nobody waited for has not passed.
stop_lanes() {
    local status=$? name
    for name in "${!lanes[@]}"; do
        kill -- "-${lanes[$name]}" 2>/dev/null || true
        wait "${lanes[$name]}" 2>/dev/null || true
        echo "== The lane $name was abandoned. Its output is in target/logs/$name."
        status=$((status ? status : 1))
    done
    exit "$status"
}
trap stop_lanes EXIT
