# shellcheck shell=sh disable=SC1090
# hookgate writes this file. It stands in for a project's launcher in a subfolder, or on a commit that has none.
root=$CLAUDE_PROJECT_DIR
until [ -f "$root/.claude/hookgate.toml" ] || [ -e "$root/.git" ] || [ "$root" = "${root%/*}" ]; do root=${root%/*}; done
HOOKGATE_LAUNCHER=$root/.claude/hooks/hookgate
set -- hook
[ -f "$HOOKGATE_LAUNCHER" ] && . "$HOOKGATE_LAUNCHER"
