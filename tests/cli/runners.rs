//! What `command =` chooses.

use crate::support::*;

/// Each of these starts the command that follows it.
const RUNNERS: &str = "pnpm, pnpm exec, pnpm dlx, pnpm -w, pnpm --filter api exec, pnpm -F api, pnpm -r exec --, yarn, \
    yarn run, yarn dlx, yarn workspace api, yarn workspace api exec, npx, npx -y, npx --no-install -p x, npx.cmd, \
    npm exec, npm exec --, npm x --yes --, bunx, bunx --bun, bun x, bun run, bun, corepack pnpm@9, dotenv, dotenv --, \
    dotenv -e a -e b --, dotenv -c --, dotenv -f a run --, npx dotenv-cli -e a --, env-cmd -f a, dotenvx run --, \
    dotenvx run -f a --, doppler run --, doppler run -p a --fallback b --, doppler -p a run, op run --env-file=a --, \
    infisical run --env dev --, aws-vault exec dev --, aws-vault exec dev, chamber exec a b --, direnv exec ., \
    mise exec --, mise x node@20 python@3 --, nix develop .#ci -c, uv run, uv run --with x --frozen, \
    uv --directory . run --package a --, uvx, uvx --from x, uv tool run, poetry run, poetry -C . run, pipenv run, \
    pdm run, hatch run, conda run -n a, pixi run -e a, pipx run --spec x, bundle exec, rbenv exec, rustup run stable, \
    python -m, python3.12 -u -m, coverage run -m, rtk, rtk proxy, sudo -u a doppler run -- pnpm exec dotenv -- npx";

fn forbidding(pattern: &str) -> Repo {
    Repo::with(&format!(
        "[rules.no]\ncommand = '{pattern}'\nreason = 'No.'"
    ))
}

fn assert_stops(repo: &Repo, stopped: &str, passed: &str) {
    for (commands, code) in [(stopped, 2), (passed, 0)] {
        for command in commands.split(", ") {
            let answer = bash(repo, command);
            assert_eq!(answer.code, code, "{command}: {}", answer.stderr);
        }
    }
}

#[test]
fn a_runner_hides_neither_the_program_nor_its_files() {
    let repo = Repo::with(
        "[paths.a]\nmatch = '.env'\ndeny = 'show'\nreason = 'No.'
        [facts.tested]\ncommand = 'vitest'
        [rules.first]\ncommand = 'ship'\nneeds = 'tested'\nreason = 'No.'
        [rules.no]\ncommand = 'prisma migrate reset --force'\nreason = 'No.'",
    );
    repo.write(".env", "A=1\n");
    for runner in RUNNERS.split(", ") {
        assert_stops(
            &repo,
            &format!(
                "{runner} prisma migrate reset --force, {runner} cat .env, {runner} vitest --help && ship"
            ),
            &format!("{runner} vitest && {runner} echo prisma migrate reset --force && ship"),
        );
    }
}

#[test]
fn patterns_mean_what_they_say() {
    for (pattern, stopped, passed) in [
        (
            "prisma migrate reset",
            "npx prisma@latest migrate reset, npm exec prisma -- migrate reset, node_modules/.bin/prisma migrate reset, \
             node node_modules/.bin/prisma migrate reset, doppler run --command 'prisma migrate reset', \
             pnpm exec -c 'prisma migrate reset', npx @acme/prisma@5 migrate reset",
            "pnpm prisma generate, pnpm add prisma migrate reset, npx -p prisma migrate reset",
        ),
        (
            "ruff check",
            "uvx ruff==0.6 check, pipx run 'ruff[x]' check, .venv/bin/ruff check",
            "uv add ruff check",
        ),
        (
            "npx prisma migrate reset",
            "npx -y prisma@5 migrate reset",
            "prisma migrate reset",
        ),
        (
            "pnpm build --prod",
            "pnpm build --prod, pnpm -F a build --prod",
            "pnpm build",
        ),
        (
            "yarn workspace api test",
            "yarn workspace api test",
            "yarn workspace web test",
        ),
        (
            "doppler run",
            "doppler run -- ls, doppler run npm test -- --watch",
            "doppler secrets",
        ),
        (
            "npm test",
            "doppler run npm test -- --watch, npm t",
            "npm run t",
        ),
        ("npm install", "npm i x", "npm run install, npm ci"),
        (
            "rm",
            "pnpm exec rm a, rtk rm a",
            "pnpm rm a, yarn workspace api remove a, bun rm a",
        ),
        (
            "python manage.py migrate --fake",
            "python manage.py migrate --fake, uv run python3 -u api/manage.py migrate app --fake",
            "python manage.py migrate, python other.py migrate --fake",
        ),
        (
            "manage.py flush --noinput",
            "python manage.py flush --no-input, ./manage.py flush --noinput",
            "cat manage.py",
        ),
        (
            "node tools/a.js -f",
            "node ./tools/a.js -vf",
            "node src/a.js -f",
        ),
        ("bash deploy --prod", "bash -e deploy --prod", "bash deploy"),
        ("python -c", "python -c 1", "python a.py -c x"),
        ("sudo rm -rf", "sudo rm -R --force a", "rm -rf a, sudo rm a"),
        (
            "git checkout --",
            "git checkout -- a, git checkout HEAD -- a",
            "git checkout main, git checkout -b a",
        ),
        (
            "git checkout -- .",
            "git checkout HEAD -- a .",
            "git checkout -- a",
        ),
        (
            "git commit -n",
            "git commit -nm x, git commit --no-verify, git commit --no-verif",
            "git commit -uno, git commit -Snobody, git commit -mn, git commit -- -n, git commit --no-edit",
        ),
        (
            "rm -rf",
            "rm -Rf a, rm -r -f a, rm --recursive --force a, rm a -fR, rm --rec -f a",
            "rm -f a, rm -R a, rm -- -rf",
        ),
        ("rm --recursive a", "rm -r b a", "rm -r b"),
        (
            "git push --force",
            "git push -uf",
            "git push --force-with-lease, git push --follow-tags",
        ),
        (
            "git push --force-with-lease",
            "git push --force-with-lease=a",
            "git push --force",
        ),
        (
            "git branch -D",
            "git branch -df a, git branch --delete --force a",
            "git branch -d a, git -C . branch -d a",
        ),
        (
            "git -c core.hooksPath=* commit",
            "git -c core.hooksPath=x commit",
            "git -c a=b commit",
        ),
        (
            "kubectl delete -n prod",
            "kubectl -nprod delete a, kubectl delete pod a --namespace=prod",
            "kubectl delete -n test prod",
        ),
        (
            "kubectl delete -f",
            "kubectl delete --filename a",
            "kubectl delete -nfoo a",
        ),
        (
            "go test -race",
            "go test --race",
            "go test -cover -parallel 2",
        ),
        (
            "terraform apply -auto-approve",
            "terraform apply --auto-approve",
            "terraform apply",
        ),
        ("tool -f", "tool -vf", "tool -var-file=a, tool -no-diff"),
        (
            "find -delete",
            "find . -name a -delete",
            "find . -depth -ls",
        ),
        ("unzip -o", "unzip -qo a.zip", "unzip a.zip"),
        (
            "npm run deploy --prod",
            "npm run deploy -- --prod",
            "npm run deploy",
        ),
        ("source", "source a, . a, builtin source a", "cat a"),
        ("eval", "eval ls", "ls"),
        ("cd /etc", "cd /etc", "cd /"),
        ("export HUSKY=0", "export HUSKY=0", "export HUSKY=1"),
        ("set +e", "set +e", "set -e"),
    ] {
        assert_stops(&forbidding(pattern), stopped, passed);
    }
}

#[test]
fn a_policy_names_more_runners() {
    let repo = Repo::with(
        "[gate]\nrunners = ['with-secrets', 'just exec', 'in-env *']
        [paths.a]\nmatch = '.env'\ndeny = 'read'\nreason = 'No.'
        [facts.tested]\ncommand = 'vitest'
        [rules.first]\ncommand = 'ship'\nneeds = 'tested'\nreason = 'No.'
        [rules.no]\ncommand = 'prisma migrate reset'\nreason = 'No.'",
    );
    let runners = "with-secrets, ./bin/with-secrets -v, with-secrets --env prod, with-secrets prod --, \
        bash bin/with-secrets, just exec, in-env prod, with-secrets just exec npx";
    for runner in runners.split(", ") {
        assert_stops(
            &repo,
            &format!("{runner} prisma migrate reset, {runner} cat .env"),
            &format!("{runner} vitest && ship"),
        );
    }
    assert_stops(
        &repo,
        "with-secrets -f .env ls",
        "just prisma migrate reset, with-secrets echo .env, with-secrets, with-secrets --",
    );
}

#[test]
fn unless_command_takes_builtins_runners_and_their_programs() {
    for (exempt, stopped, passed) in [
        (
            "source",
            "cat .env, source <(cat .env)",
            "source .env, set -a; . ./.env; set +a",
        ),
        (".", "cat .env", "source .env, . .env"),
        (
            "dotenv",
            "dotenv -- cat .env, source .env",
            "dotenv -e .env -- node a.js, dotenv -- tool .env",
        ),
        (
            "tool",
            "dotenv -e .env -- other",
            "pnpm tool .env, uv run tool .env, dotenv -e .env -- npx tool",
        ),
        ("pnpm tool", "tool .env", "pnpm tool .env"),
        (
            "python seed.py",
            "python other.py .env",
            "python seed.py .env",
        ),
    ] {
        let repo = Repo::with(&format!(
            "[paths.a]\nmatch = '.env'\ndeny = 'read'\nunless_command = '{exempt}'\nreason = 'No.'"
        ));
        repo.write(".env", "A=1\n");
        assert_stops(&repo, stopped, passed);
    }
}

#[test]
fn a_run_that_does_no_work_earns_nothing() {
    let repo = Repo::with(
        "[facts.done]\ncommand = ['pg_dump', 'backup', 'pytest', 'df', 'helm', 'make', 'kubectl', 'source']
        [rules.first]\ncommand = 'ship'\nneeds = 'done'\nreason = 'No.'",
    );
    let idle = "pg_dump --help, pg_dump -V, backup -h, backup -h -v, backup --version, pytest -h tests, make -sn test, \
        uv run --help pytest, kubectl apply --dry-run=client";
    let working = "pg_dump -h db shop, pg_dump -h $HOST, uv run backup -h db, df -h, helm upgrade a --version 2, \
        make test, kubectl apply --dry-run=none, source a";
    let then_ship = |commands: &str| commands.replace(", ", " && ship, ") + " && ship";
    assert_stops(&repo, &then_ship(idle), &then_ship(working));
}

#[test]
fn only_a_known_dry_run_needs_no_fact() {
    let repo = Repo::with(
        "[facts.tested]\ncommand = 'vitest'
        [rules.first]\ncommand = ['deploy', 'git', 'npm', 'kubectl']\nneeds = 'tested'\nreason = 'No.'",
    );
    assert_stops(
        &repo,
        "./deploy prod --dry-run, deploy prod --help, npm run deploy --dry-run, git commit -m --dry-run, \
         git commit --dry-run --no-dry-run, git ship --dry-run, kubectl apply --dry-run=none, npm publish --dry-run=false",
        "git commit --dry-run, git push --dry-run origin main, git commit --help, npm publish --dry-run, \
         kubectl apply -f a --dry-run=client",
    );
}
