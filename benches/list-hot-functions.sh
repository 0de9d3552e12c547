#!/usr/bin/env bash
# Rewrites hot-functions.txt, for build.rs, with the functions that the usual events run. Needs valgrind and gofmt.
set -euo pipefail
cd "$(dirname "$0")/.."
source=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cargo rustc --quiet --release --bin hookgate -- -C strip=none
mkdir "$scratch/repo"
(
    cd "$scratch/repo"
    export HOME=$scratch CLAUDE_PROJECT_DIR=$PWD
    sh "$source/tests/cases/shell/fixture.sh" .
    mkdir -p .claude
    cp "$source/settings-templates/coding/hookgate.toml" .claude/
    touch go.mod
    printf 'package a\nfunc  a( ) {\n}\n' >a.go

    trace() {
        sed "s,/repo,$PWD,g" | valgrind --quiet --tool=callgrind --demangle=no --compress-strings=no \
            --callgrind-out-file="$scratch/trace.%p" "$source/target/release/hookgate" "$1" >/dev/null
    }
    event() {
        printf '{"hook_event_name":"%s","session_id":"s","cwd":"/repo","tool_name":"%s","tool_input":%s}' "$@"
    }
    trace gate <"$source/tests/payloads/PreToolUse.Edit.single.json"
    event PreToolUse Bash '{"command":"cd src && sed -i s/a/b/ app.js; npm test 2>&1 | tail -20"}' | trace gate
    event PostToolUse Write '{"file_path":"/repo/a.go"}' | trace gate
    event PostToolUse Write '{"file_path":"/repo/a.go"}' | trace format
)

# The hashes in a symbol change with every build, so they become wildcards.
sed -nE "s/^fn=(_[ZR][^']*).*/\1/p" "$scratch"/trace.* |
    sed -E 's/17h[0-9a-f]{16}E.*/17h*/; s/Cs[0-9a-zA-Z]+_/C*/g' | LC_ALL=C sort -u >benches/hot-functions.txt
