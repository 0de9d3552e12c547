//! Commands that are small to send and would be huge to follow.

use crate::support::*;

const BLOCKED: &str = "hookgate blocked this call because the command";
/// Address space, so it also counts the executable, the stacks and what the allocator reserves for each thread.
const ROOM_KB: usize = 600_000;

fn within(repo: &Repo, kilobytes: usize, tool: &str, command: &str) -> Output {
    // Only Linux enforces this limit.
    let limit = if cfg!(target_os = "linux") {
        format!("ulimit -v {kilobytes};")
    } else {
        String::new()
    };
    let event = repo.wire(&before(tool, json!({"command": command})));
    repo.feed(
        repo.program("sh")
            .args(["-c", &format!("{limit} exec \"$0\" gate"), BINARY]),
        &event,
    )
}

fn too_much() -> String {
    format!(
        "{BLOCKED} reaches too many files or steps to check. Name a smaller folder, or split it up."
    )
}

fn numbered(count: usize, line: &str) -> String {
    (0..count)
        .map(|number| line.replace('N', &number.to_string()))
        .collect()
}

#[test]
fn whatever_multiplies_is_refused_within_the_budget() {
    let repo = Repo::with("");
    let long = format!("x=aa;{}", "x=$x$x;".repeat(21));
    let many = format!("x='a ';{}", "x=$x$x;".repeat(20));
    for command in [
        format!("{long}{}", numbered(2000, "vN=$x;")),
        format!("{long}{}", "a+=($x);".repeat(2000)),
        format!("{long}echo {}", "$x".repeat(2000)),
        format!("{long}echo {}", ">$x ".repeat(2000)),
        format!("{long}y={}; echo ${{y//a/$x}}", "a".repeat(400)),
        format!("{long}cd $x;{}", "ls;".repeat(2000)),
        format!("{long}echo $x | sed s/a/$x/g | sh"),
        format!("{long}case a in $x) ;; esac"),
        format!("{long}find . -name $x -delete"),
        format!("{long}ls -$x"),
        format!("{many}echo $x $x $x"),
        format!("{many}echo \"$x\" | xargs -I a echo \"$x\""),
        format!("a=(1);{}", "a=(${a[@]} ${a[@]});".repeat(40)),
        format!("{}ls", "env ".repeat(50_000)),
        format!("{}ls", "eval ".repeat(50_000)),
        format!("echo {}", "{1..200} ".repeat(20_000)),
        format!("mkdir -p {}", "a/".repeat(100_000)),
        format!("python3 -c \"a='x'\n{}\"", "a=[a,a]\n".repeat(60)),
        "a;".repeat(500_000),
        format!("echo {}", "{a,".repeat(100_000)),
    ] {
        within(&repo, ROOM_KB, "Bash", &command).denies(&too_much());
    }
    let doubled = format!(
        "$x = 'aa';{}{}",
        "$x = \"$x$x\";".repeat(21),
        numbered(2000, "$vN = $x;")
    );
    within(&repo, ROOM_KB, "PowerShell", &doubled).denies(&too_much());
}

#[test]
fn long_scripts_are_followed_to_their_end() {
    let repo = Repo::suite("shell");
    for script in [
        format!("bash <<'E'\n{}cat .env\nE", "echo a > b.txt\n".repeat(8000)),
        format!(
            "{}echo .env >> list; tail -1 list | xargs cat",
            "echo a >> list\n".repeat(3000)
        ),
        format!(
            "{}a+=(.env); cat ${{a[-1]}}",
            numbered(2000, "a+=(src/fileN.js);")
        ),
    ] {
        within(&repo, ROOM_KB, "Bash", &script).denies_by("secrets");
    }
}

#[test]
fn a_long_heredoc_needs_no_stack_to_match() {
    let repo = Repo::suite("shell");
    let heredoc = format!(
        "cat > a.txt <<EOF\n{}EOF\n",
        "some $words (and) 'q' x\n".repeat(38_000)
    );
    within(&repo, 2_000_000, "Bash", &heredoc).passes();
    within(&repo, 2_000_000, "Bash", &format!("{heredoc}cat .env")).denies_by("secrets");
}

#[test]
fn no_chain_of_operators_overflows_the_stack() {
    let repo = Repo::with("");
    for (start, link, end) in [
        ("[[ ", "! ", "a ]]"),
        ("((", "1?1:", "1))"),
        ("((", "a=", "1))"),
        (": $((", "-", "1))"),
    ] {
        for count in [100_000, 250_000] {
            within(
                &repo,
                2_000_000,
                "Bash",
                &format!("{start}{}{end}", link.repeat(count)),
            )
            .denies(&too_much());
        }
    }
    // A delimiter with a line continuation ends the heredoc earlier than it seems to.
    for chain in [
        format!("[[ {}", "( ".repeat(100_000)),
        format!("(({}1))", "1?1:".repeat(200_000)),
    ] {
        within(
            &repo,
            2_000_000,
            "Bash",
            &format!("cat <<a\\\nb\nab\n{chain}\na"),
        )
        .denies(&too_much());
    }
    within(
        &repo,
        2_000_000,
        "Bash",
        &format!("(({}1))", "1?1:".repeat(10_000)),
    )
    .passes();
}

#[test]
fn deep_substitutions_are_refused_with_the_cause() {
    let repo = Repo::suite("shell");
    let judge = |command: &str| within(&repo, ROOM_KB, "Bash", command);
    let syntax = |cause: &str| {
        format!("{BLOCKED} cannot be parsed: {cause}. Fix its syntax, or split it up.")
    };
    for (open, close) in [("echo $(", ")"), ("echo \"$(", ")\""), ("cat <(", ")")] {
        let nested = |levels| format!("{}cat .env{}", open.repeat(levels), close.repeat(levels));
        judge(&nested(20)).denies_by("secrets");
        for command in [
            nested(90),
            format!("echo `{}`", nested(90)),
            format!("cat <<E\n$({})\nE", nested(90)),
        ] {
            judge(&command).denies(&syntax("its substitutions nest too deep"));
        }
        judge(&open.repeat(90)).denies(&syntax("it has substitutions that are never closed"));
    }
    judge(&"echo `echo $(".repeat(45))
        .denies(&syntax("it has substitutions that are never closed"));
}
