use std::cell::Cell;

use super::*;

/// Needs the formatters that `.ci/tools.sh` installs.
pub fn run() {
    let (repo, modules) = (Repo::empty(), source("target/tools/node_modules"));
    if !modules.join("prettier").exists() {
        return println!("Formatting was not measured. Run `bash .ci/tools.sh` first.");
    }
    std::os::unix::fs::symlink(&modules, repo.root.join("node_modules")).unwrap();
    [".prettierrc", "package.json", "go.mod"]
        .iter()
        .for_each(|file| repo.write(file, "{}"));
    let event = |file: &str| {
        success(
            &before("Write", json!({"file_path": format!("/repo/{file}")})),
            json!({}),
        )
    };
    let on_untidy = |file: &str, text: &str, run: &dyn Fn() -> f64| {
        repo.write(file, text);
        run()
    };
    let script =
        "export function total(items:{price:number}[]){\n  return items.reduce((sum,item)=>sum+item.price,0)\n}\n"
            .repeat(15);
    let by_npx = || {
        timed(
            &repo,
            repo.program("npx")
                .args(["--no", "--", "prettier", "--write", "a.ts"]),
            b"",
        )
    };
    // Prettier remembers some config for each file, so each first edit is of another.
    let count = Cell::new(0);
    let last_file = || format!("b{}.ts", count.get());
    let next_file = || {
        count.set(count.get() + 1);
        last_file()
    };
    let [npx, warm] = race(
        21,
        [&|| on_untidy("a.ts", &script, &by_npx), &|| {
            let file = next_file();
            on_untidy(&file, &script, &|| {
                timed(
                    &repo,
                    &mut repo.command(&["format"]),
                    &repo.wire(&event(&file)),
                )
            })
        }],
    );
    assert_eq!(repo.read("a.ts"), repo.read(&last_file()));
    report("npx prettier --write, 45 lines", npx, "a warm edit", warm);

    let edit = |file: &str, original: &str| {
        let edited = original.replacen("sum+item.price,0", "sum+item.price,1", 1);
        let call = before("Edit", json!({"file_path": format!("/repo/{file}")}));
        let event = success(&call, json!({"originalFile": original}));
        let time = on_untidy(file, &edited, &|| {
            timed(&repo, &mut repo.command(&["format"]), &repo.wire(&event))
        });
        assert!(![&edited, &repo.read("a.ts")].contains(&&repo.read(file)));
        time
    };
    let second = || {
        let file = next_file();
        edit(&file, &script);
        edit(&file, &repo.read(&file))
    };
    let [npx, first, second] = race(
        21,
        [
            &|| on_untidy("a.ts", &script, &by_npx),
            &|| edit(&next_file(), &script),
            &second,
        ],
    );
    report("The same", npx, "the first edit of an untidy file", first);
    report("The same", npx, "the next edit of it", second);

    let (gofmt, code) = (
        source("target/tools/conda/bin/gofmt"),
        format!("package a\n{}", "func  a( ) {\n}\n".repeat(20)),
    );
    let ours = || {
        timed(
            &repo,
            repo.command(&["format"])
                .env("PATH", gofmt.parent().unwrap()),
            &repo.wire(&event("a.go")),
        )
    };
    let [yardstick, own, ours] = race(
        301,
        [
            &|| cat(&repo, &event("a.go")),
            &|| {
                on_untidy("a.go", &code, &|| {
                    timed(&repo, repo.program(&gofmt).args(["-w", "a.go"]), b"")
                })
            },
            &|| on_untidy("a.go", &code, &ours),
        ],
    );
    report(
        &format!("Added to gofmt's own {own:.2} ms"),
        ours - own,
        "cat",
        yardstick,
    );
}
