use super::check::is_check;
use super::codes::{Ran, of_pipelines};
use super::plain::{Plain, Stage};
use super::removed;

fn copied(command: &str) -> Vec<String> {
    let plain = Plain::read(command).expect(command);
    Vec::from_iter(plain.copied_filters().map(Stage::text))
}

#[test]
fn a_command_that_could_notice_a_trap_is_not_plain() {
    for command in [
        "",
        "a $B",
        "a \"$B\"",
        "a `b`",
        "(a)",
        "a <(b)",
        "a <<E",
        "a <<< b",
        "a &",
        "a & b",
        "a &> f",
        "a |& b",
        "a >| f",
        "{ a; }",
        "! a",
        "time a",
        "if a; then b; fi",
        "[[ a ]]",
        "[ a ]",
        "a; exit",
        "set -e; a",
        "a | read b",
        "A=1; a",
        "A=1",
        "> f",
        "a |",
        "a &&",
        "; a",
        "a ;; b",
        "'set' -e",
        "\\set -e",
        "s\\\net -e",
        "a 'b",
        "a \\",
        "a\rb",
        "=a",
        "%1",
        ". ./a",
        "a }",
        "ps aux 2>&1 | grep a",
        "sudo /bin/pkill a",
    ] {
        assert_eq!(Plain::read(command), None, "{command}");
    }
}

#[test]
fn only_the_first_filter_after_joined_errors_is_copied() {
    for (command, filters) in [
        ("cd app && CI=1 npm test 2>&1 | tail -5", &["tail -5"][..]),
        ("a 2>&1|grep -E 'x$|y' | head", &["grep -E x$|y"]),
        (
            "a \\\n  -b 2>&1 |\n  tail # the end\n\nb 2>&1 | egrep \"a b\";",
            &["tail", "egrep a b"],
        ),
        (
            "a 2>&1 | tail -3; b 2>&1 | tail -3",
            &["tail -3", "tail -3"],
        ),
        ("a 2>&1 | tail -3; b | tail -3", &[]),
        ("a | tail", &[]),
        ("a 2>&1 >f | tail", &[]),
        ("a 2>&1 | head | tail", &[]),
        ("a 2>&1 | grep -q x", &[]),
        ("a 2>&1 | grep -im1 x", &[]),
        ("a 2>&1 | tail <f", &[]),
        ("a 2>&1 | PATH=b tail", &[]),
    ] {
        assert_eq!(copied(command), filters, "{command}");
    }
}

#[test]
fn a_record_that_does_not_fit_its_command_gives_no_code() {
    let plain = Plain::read("a | b").unwrap();
    let codes = |log| of_pipelines(&plain, log, 0, &|_| true);
    let fitting = "bash\nstep 0 0\nstep 0 0\nstep 0 3 0\nchild 0 3 0\nstep 0 0\nchild 0 0\nstep 0 0\nstep 0 0\n";
    assert_eq!(codes(fitting), [Ran::With(vec![3, 0])]);
    assert_eq!(
        codes("zsh\nlist 0 0\nlist 0 3 0\n"),
        [Ran::With(vec![3, 0])]
    );
    let one_more = format!("{fitting}step 0 0\n");
    for log in [
        "",
        "bash\n",
        "bash\nstep\n",
        &one_more,
        "zsh\nlist 0 3 0 0\n",
        "zsh\nlist 1 3 1\n",
    ] {
        assert_eq!(codes(log), [Ran::Unknown], "{log}");
    }
}

#[test]
fn a_lone_command_has_the_call_s_code_unless_its_cd_may_have_failed() {
    let plain = Plain::read("cd app && make").unwrap();
    assert_eq!(
        of_pipelines(&plain, "", 2, &|_| true),
        [Ran::Passed, Ran::With(vec![2])]
    );
    assert_eq!(
        of_pipelines(&plain, "", 1, &|_| false),
        [Ran::Unknown, Ran::Unknown]
    );
}

#[test]
fn the_lines_that_grep_removes_are_known() {
    for (filter, removed, kept) in [
        (r"grep -v 'warn\|note'", "a note", "a|b"),
        ("grep -v 'a|b'", "a|b", "a"),
        ("grep -viE '^(warn|note)'", "Note: x", "a note"),
        ("grep -vF a.b", "a.b", "axb"),
        ("grep -v -e one -e -two", "a-two", "two"),
        ("egrep -vw 'a+'", "b aa", "baa"),
    ] {
        let plain = Plain::read(filter).unwrap();
        let regexes = removed::by_stages(&plain.pipelines[0].stages).unwrap();
        assert!(
            regexes[0].is_match(removed) && !regexes[0].is_match(kept),
            "{filter}"
        );
    }
    let unreadable = Plain::read("grep -vf list").unwrap();
    assert!(removed::by_stages(&unreadable.pipelines[0].stages).is_none());
}

#[test]
fn a_check_is_known_by_its_name_or_its_script_s() {
    let words = |command: &str| Vec::from_iter(command.split(' ').map(str::to_owned));
    for command in [
        "npm test",
        "npm run test:unit",
        "pnpm --filter web build",
        "npx tsc --noEmit",
        "python3 -m pytest -q",
        "uv run mypy .",
        "CI=1 timeout 60 cargo clippy",
        "go vet ./...",
        "make",
        "make -j4 -C src",
        "./gradlew clean build",
        "node --test",
        "./run_tests.sh",
        "bash scripts/check.sh",
        "bundle exec rspec",
        "ruff check .",
        "python test_cart.py",
    ] {
        assert!(is_check(&words(command)), "{command}");
    }
    for command in [
        "git checkout test",
        "test -f a",
        "cat test.py",
        "npm install eslint",
        "npm run dev",
        "make clean",
        "make install",
        "tsc --version",
        "tsc --watch",
        "ruff format .",
        "python app.py test",
        "ls build",
        "cargo run",
        "./latest.sh",
    ] {
        assert!(!is_check(&words(command)), "{command}");
    }
}
