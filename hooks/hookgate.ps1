# Finds the hookgate binary and runs it, on Windows without Git Bash. `hookgate init` writes this file; commit it.
$optional = $false
$hint = ''
if (-not $root) { $root = $env:CLAUDE_PROJECT_DIR }
$pointer = if (Test-Path -LiteralPath "$root/.git" -PathType Leaf) { Get-Content -LiteralPath "$root/.git" -TotalCount 1 }
# A new worktree has no packages, so it borrows those of the main one.
$projects = $root, ($pointer -replace '^gitdir: |/\.git/worktrees/.*') | Where-Object { $_ }
$folders = "$env:PATH;$HOME/.cargo/bin;$HOME/.local/bin".Split(';') -match '^[a-z]:'
$places = 'node_modules/@hookgate/*/bin', 'node_modules/hookgate/node_modules/@hookgate/*/bin', '.venv/Scripts', 'node_modules/.*/@hookgate*/node_modules/@hookgate/*/bin', '.yarn/unplugged/@hookgate-*/node_modules/@hookgate/*/bin'
$files = @($projects | ForEach-Object { foreach ($place in $places) { [WildcardPattern]::Escape($_) + "/$place" } }) + @($folders | ForEach-Object { $folder = [WildcardPattern]::Escape($_); $folder; "$folder/$($places[1])" })
foreach ($folder in $files) {
    $binary = Get-Item "$folder/hookgate.exe" -Force -ErrorAction Ignore | Select-Object -First 1
    # It gets the client's own streams, since PowerShell would encode them anew.
    if ($binary) { $run = [Diagnostics.Process]::Start([Diagnostics.ProcessStartInfo]@{ FileName = $binary.FullName; Arguments = 'hook'; UseShellExecute = $false }); $run.WaitForExit(); [Environment]::Exit($run.ExitCode) }
}
$sent = [Console]::In.ReadToEnd() | ConvertFrom-Json
$advice = if ($hint) { [regex]::Unescape($hint) } else { 'Install the project''s packages, or put hookgate on PATH.' }
if ($optional -and $sent.hook_event_name -eq 'SessionStart') { @{ systemMessage = "hookgate is not installed, so this project's rules are not enforced. $advice" } | ConvertTo-Json -Compress | Write-Host }
if ($optional -or $sent.hook_event_name -notmatch '^Pre(ToolUse|SkillShellCommand)$' -or ($sent.tool_name -eq 'PowerShell' -and $sent.tool_input.command -cmatch '\A(npm ci|(npm|pnpm|bun|yarn) install)\z')) { [Environment]::Exit(0) }
$reason = "hookgate is not installed, so tool calls are blocked. $advice"; [Console]::OutputEncoding = [Text.UTF8Encoding]::new($false); [Console]::WriteLine((@{ decision = 'block'; reason = $reason } | ConvertTo-Json -Compress)); [Console]::Error.WriteLine($reason); [Environment]::Exit(2)
