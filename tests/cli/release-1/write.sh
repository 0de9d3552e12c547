#!/bin/sh
# Wrote the ledgers of the releases. Usage: write.sh FOLDER NUMBER, where the folder holds the executables of release 1
# (commit fcbcc42) or 2 (commit 4b17ac1). Under tests/team/server.py it writes those in postgres/ instead.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
shop=$(mktemp -d /tmp/shop.XXXX)
trap 'rm -r "$shop"' EXIT
mkdir "$shop/.claude"
cp "$here/hookgate.toml" "$shop/.claude"
cd "$shop"
here=$here/../release-$2
programs=$1 calls=0 url=${HOOKGATE_TEST_POSTGRES:+$HOOKGATE_TEST_POSTGRES/owner}

run() {
    env -i PATH="$programs" HOME="$shop" USER=lead HOOKGATE_STATE_DIR="$shop/state" HOOKGATE_LEDGER="$url" \
        HOOKGATE_RELAY=off "$@"
}

send() {
    printf '{"hook_event_name": "%s", "session_id": "%s", "tool_use_id": "old_%s", "tool_name": "mcp__support__%s",
        "tool_input": %s%s}' "$1" "$2" "$calls" "$3" "$4" "$5" | run hookgate gate >/dev/null || [ $? = 2 ]
}

# call SESSION TOOL INPUT [EVENT FIELD]
call() {
    calls=$((calls + 1))
    send PreToolUse "$1" "$2" "$3" ""
    [ $# = 3 ] || send "$4" "$1" "$2" "$3" ", $5"
}

refund() {
    input="{\"customer_id\": \"C-1\", \"order_id\": \"55107\", \"amount\": $1}"
    shift
    call s1 process_refund "$input" "$@"
}

refund 1
call s1 lookup_order '{"order_id": "55107"}' PostToolUse '"tool_response": "{\"total\": 2000, \"item\": \"Rucksack, grün\"}"'
refund 400.25 PostToolUse '"tool_response": "paid"'
refund 30 PostToolUseFailure '"error": "declined"'
refund 501
run hookgate approvals approve req-1
refund 501 PostToolUse '"tool_response": "paid"'
refund 600
run hookgate approvals approve req-2 --note "The tent leaked."
refund 700
run hookgate approvals reject req-3 --note "Too much."
refund 800
call s2 close_account '{}'

if [ -n "$url" ]; then
    here=$here/postgres
    mkdir -p "$here"
    run hookgate-inbox token add "Support lead" | tail -n 1 >"$here/token"
    run hookgate ledger roles | psql -qX "$url"
    pg_dump --no-owner "$url" >"$here/ledger.sql"
else
    run hookgate-inbox token add "Support lead" >/dev/null
    tar -czf "$here/ledger.tar.gz" --owner=0 --group=0 -C "$(dirname state/shop*/ledger.db)" .
fi
run hookgate log --json >"$here/log.json"
run hookgate audit --json >"$here/audit.json"
run hookgate approvals list --all --json >"$here/approvals.json"
