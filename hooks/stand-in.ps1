# hookgate writes this file. It stands in for a project's launcher in a subfolder, or on a commit that has none.
$root = $env:CLAUDE_PROJECT_DIR
while (-not (Test-Path -LiteralPath "$root/.claude/hookgate.toml", "$root/.git").Contains($true) -and (Split-Path $root)) { $root = Split-Path $root }
if (Test-Path -LiteralPath "$root/.claude/hooks/hookgate.ps1") { . "$root/.claude/hooks/hookgate.ps1" }
