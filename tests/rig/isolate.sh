#!/bin/sh
# Usage: isolate.sh COMMAND [ARG...]
# Runs COMMAND as uid 65534 in a network namespace that has only loopback.
# Claude Code refuses bypassPermissions mode as root, hence the change of user.
set -eu

if [ "$(id -u)" = 0 ]; then
    enter="unshare --net"
    drop="setpriv --reuid=65534 --regid=65534 --clear-groups"
else
    enter="unshare --map-root-user --net"
    drop="unshare --map-user=65534 --map-group=65534"
fi

# shellcheck disable=SC2086 # $enter is a command and its options.
exec env -i PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin TMPDIR="${TMPDIR:-/tmp}" \
    $enter sh -c "ip link set lo up && exec $drop \"\$@\"" isolate "$@"
