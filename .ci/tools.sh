# shellcheck shell=bash
# Sourced from the repository's root: installs the tools that the further tests need, and puts them on PATH.

tools=$PWD/target/tools
mkdir -p "$tools"

packages=(iproute2 jq shellcheck strace time unzip util-linux)
if ! dpkg --status "${packages[@]}" >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${packages[@]}"
fi

[ -d "$tools/python" ] || python3 -m venv "$tools/python"
"$tools/python/bin/pip" install --quiet pytest ruff==0.17.8

npm install --silent --no-audit --no-fund --prefix "$tools" @anthropic-ai/claude-code@2.1.358 prettier@3.10.3

export PATH=$tools/python/bin:$PATH
export HOOKGATE_TEST_NODE_MODULES=$tools/node_modules
export PYTHONDONTWRITEBYTECODE=1
