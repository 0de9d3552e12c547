//! The text that the client runs in each command's own shell, before the command, and that puts it under the filter.

use std::io;
use std::path::{Path, PathBuf};

use hookgate_core::text::quote;
use hookgate_host::project::Project;
use serde::{Deserialize, Serialize};

use super::shared;

/// For stdout and for stderr, the ending of its file's name and the descriptor on which the filter gets it.
pub const WRITERS: [(&str, i32); 2] = [("out", 8), ("err", 9)];

/// The filter's program, and the copy that stands in for it where it is hidden or has been moved.
#[derive(Serialize, Deserialize)]
pub struct Programs {
    pub own: PathBuf,
    pub copy: PathBuf,
}

impl Programs {
    pub fn current() -> io::Result<Self> {
        let own = std::env::current_exe()?;
        shared::program_file(&own).map(|copy| Self { own, copy })
    }

    /// Makes the copy if it is not there. Returns false if neither the program nor its copy exists then.
    pub fn provide(&self) -> bool {
        shared::copy_program(&self.copy).is_ok() || self.own.is_file()
    }
}

/// The text is one line, so that the shell's messages give the same line numbers as without the filter.
///
/// The shell's whole script is the user's settings, the hooks' lines and then the command. What comes before this line
/// has run already. The later hooks' lines run next, so that the filter inherits the tokens that they export. The
/// command runs in a subshell, where it is free to `exec`, `wait` and set traps, and its exit code goes to the filter.
/// The trap makes a shell that is terminated wait until the filter has passed everything on. It only notes
/// the signal, since bash may run a trap before it has started the filter.
///
/// If the command has `pgrep` or `pkill`, the client keeps it out of the list of processes: bash then has the script in
/// a variable that is unset by now, and zsh renames itself, which must happen before it forks.
///
/// A shell that does not tell its script has its output redirected, and lingers for the filter.
pub fn text(programs: &Programs, project: &Project, session: &str) -> io::Result<String> {
    let word = |path: &Path| {
        quote(
            &path
                .to_string_lossy()
                .replace(std::path::MAIN_SEPARATOR, "/"),
        )
    };
    let (folder, known) = (shared::folder()?, word(&shared::known_file(project)?));
    let refusal = quote(&format!(
        "hookgate did not run this command, because it could not have hidden the secrets in its output: {0} cannot be \
         used from here. If the sandbox hides it, add \"{0}\" to sandbox.filesystem.allowRead. Else start a new session.",
        folder.display()
    ));
    let [own, copy, folder, root] =
        [&programs.own, &programs.copy, &folder, &project.root].map(|path| word(path));
    let [(out, out_writer), (err, err_writer)] = WRITERS;
    let session = quote(session);
    if cfg!(windows) {
        // Git Bash hands no open file to a Windows program, so the filter starts the whole script again in a new shell.
        return Ok(format!(
            r#"if [ -z "${{__hookgate-}}" ]; then export __hookgate={folder}/script-$$-$RANDOM; __hookgate_program={own}; [ -x "$__hookgate_program" ] || __hookgate_program={copy}; [ -n "${{BASH_EXECUTION_STRING-}}" ] && printf %s "$BASH_EXECUTION_STRING" >|"$__hookgate" && exec "$__hookgate_program" filter --root {root} --session {session} -- "$BASH" "$__hookgate"; printf '%s\n' {refusal} >&2; exit 126; fi # end of hookgate{}"#,
            '\n'
        ));
    }
    let filter = format!(
        r#""$__hookgate_program" filter --root {root} --session {session} --known {known} --spool "$__hookgate_spool" >&6 2>&7 6>&- 7>&-"#
    );
    let script = format!(
        r##"
        if [ "${{__hookgate-}}" != $$ ]; then
          __hookgate=$$ __hookgate_program={own} __hookgate_spool={folder};
          [ -x "$__hookgate_program" ] || __hookgate_program={copy};
          [ -w "$__hookgate_spool" ] || __hookgate_spool=${{TMPDIR:-/tmp}};
          if [ ! -x "$__hookgate_program" ] || [ ! -r {known} ] || [ ! -O "$__hookgate_spool" ]; then
            printf '%s\n' {refusal} >&2; exit 126;
          fi;
          __hookgate_spool=$__hookgate_spool/output-$$-${{RANDOM-}}${{RANDOM-}};
          true >|"$__hookgate_spool.{out}" && true >|"$__hookgate_spool.{err}" || exit 126;
          exec 6>&1 7>&2 {out_writer}>>"$__hookgate_spool.{out}" {err_writer}>>"$__hookgate_spool.{err}";
          if [ /dev/fd/1 -ef /dev/fd/2 ]; then exec >&{out_writer} 2>&1; else exec >&{out_writer} 2>&{err_writer}; fi;
          __hookgate_rest=${{BASH_EXECUTION_STRING-${{ZSH_EXECUTION_STRING-}}}};
          case ${{BASH-}}$__hookgate_rest in
            *"# end of "hookgate*) case $__hookgate_rest in *"jobs -"Z*) [ -z "${{ZSH_NAME-}}" ] || builtin jobs "-"Z _;; esac;;
            /*eval*) [ ! -r /proc/$$/environ ] || while IFS= read -r -d '' __hookgate_lines; do
              case $__hookgate_rest in *"\${{${{__hookgate_lines%%=*}}?}}"*) __hookgate_rest=$__hookgate_lines;; esac;
            done </proc/$$/environ;;
          esac;
          __hookgate_lines=${{__hookgate_rest%%"# end of "hookgate*}};
          if [ "$__hookgate_lines" != "$__hookgate_rest" ]; then
            __hookgate_rest=${{__hookgate_rest:${{#__hookgate_lines}}}};
            __hookgate_lines=${{__hookgate_rest%%$'\n: && '*}};
            [ "$__hookgate_lines" != "$__hookgate_rest" ] || __hookgate_lines=${{__hookgate_rest%%$'\n'*}};
            __hookgate_rest=${{__hookgate_lines//[!$'\n']/}}${{__hookgate_rest:${{#__hookgate_lines}}}};
            eval "$__hookgate_lines";
            trap __hookgate_lines=TERM TERM;
            {{ (eval "${{__hookgate_rest:1}}") >&{out_writer} 2>&5 5>&- 6>&- 7>&- {out_writer}>&- {err_writer}>&- && echo 0 || echo $?; }} 5>&2 2>/dev/null | {filter};
            __hookgate_rest=$?;
            [ "$__hookgate_lines" != TERM ] || {{ trap - TERM; kill -TERM $$; }};
            exit $__hookgate_rest;
          fi;
          echo 0 | {filter} || exit;
          trap 'sleep 0.4' EXIT;
          exec 6>&- 7>&- {out_writer}>&- {err_writer}>&-;
        fi # end of hookgate"##
    );
    Ok(script.replace("\n        ", " ").trim().to_owned() + "\n")
}
