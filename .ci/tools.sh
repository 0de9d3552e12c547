# shellcheck shell=bash
# Sourced from the repository's root: installs the tools that the further tests need, and puts them on PATH.

tools=$PWD/target/tools
mkdir -p "$tools"

packages=(bubblewrap chromium iproute2 jq libnss-myhostname nginx-light openssl postgresql shellcheck socat strace time tmux unzip
    util-linux zsh)
if ! dpkg --status "${packages[@]}" >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${packages[@]}"
fi

[ -d "$tools/python" ] || python3 -m venv "$tools/python"
"$tools/python/bin/pip" install --quiet pytest pytest-xdist==3.9.0 jsonschema playwright ruff==0.17.8 \
    black==26.12.0 clang-format==23.1.5

npm install --silent --no-audit --no-fund --prefix "$tools" @anthropic-ai/claude-code@2.1.358 prettier@3.10.3 \
    @biomejs/biome@2.6.11 oxfmt@0.83.0 dprint@0.65.0 @dprint/json prettier-plugin-organize-imports@4 typescript@5 \
    prettier-plugin-jinja-template@2 eslint@9

npm install --silent --no-audit --no-fund --prefix "$tools/agents" @openai/codex@0.177.3 @google/gemini-cli@0.72.0 \
    @github/copilot@1.0.102 opencode-ai@1.19.5

npm install --silent --no-audit --no-fund --prefix "$tools/providers" @stripe/mcp@0.2.5 @paypal/agent-toolkit@1.8.0 \
    square-mcp-server@0.1.2

# The SDKs that the examples name. The rig runs the system's Python, which its unprivileged user can reach.
sdk=$tools/agent-sdk
if ! diff -q examples/agent-sdk/requirements.txt "$sdk/requirements.txt" >/dev/null 2>&1; then
    rm -rf "$sdk/python"
    "$tools/python/bin/pip" --python /usr/bin/python3 install --quiet --root-user-action ignore --target "$sdk/python" \
        --requirement examples/agent-sdk/requirements.txt
fi
cp examples/agent-sdk/{requirements.txt,package.json} "$sdk"
npm install --silent --no-audit --no-fund --prefix "$sdk"

[ -d "$tools/conda" ] ||
    micromamba create --yes --quiet --prefix "$tools/conda" --channel conda-forge go-nocgo go-shfmt taplo stylua opentofu actionlint

export PATH=$tools/python/bin:$PATH:$tools/conda/bin
export HOOKGATE_TEST_NODE_MODULES=$tools/node_modules
export HOOKGATE_TEST_AGENTS=$tools/agents/node_modules
export HOOKGATE_TEST_PROVIDERS=$tools/providers
export HOOKGATE_TEST_AGENT_SDK=$sdk
export PYTHONDONTWRITEBYTECODE=1
