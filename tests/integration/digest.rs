//! `tripline digest`.

use crate::world::{Ran, TRIPLINE, World, data, read_json};

fn digest(world: &World, arguments: &[&str], input: &str) -> Ran {
    world
        .start(TRIPLINE, &[&["digest"], arguments].concat(), input)
        .finish()
}

#[test]
fn a_file_and_stdin_give_the_same_digest_within_its_size() {
    let world = World::new();
    let job = read_json(&data("jobs/pytest-fail-long.json"));
    let output = job["output"].as_str().unwrap();
    world.write("project/test.log", output);
    let ran = digest(&world, &["test.log", "--chars", "500"], "");
    assert_eq!(ran.code, Some(0));
    assert!(
        ran.stdout.contains("assert 4103 == 3") && ran.stdout.contains("\n…\n"),
        "{ran:?}"
    );
    assert!(ran.stdout.chars().count() <= 500);
    assert_eq!(
        digest(&world, &["--chars", "500"], output).stdout,
        ran.stdout
    );
}

#[test]
fn the_config_s_secrets_are_hidden() {
    let world = World::new();
    world.user_config(r"redact = ['acme-\d+']");
    assert_eq!(
        digest(&world, &["-"], "bad key acme-123").stdout,
        "bad key [redacted]\n"
    );
}

#[test]
fn bad_input_exits_2_and_names_the_cause() {
    for (arguments, cause) in [
        (&["gone.log"][..], "cannot read gone.log"),
        (&["."], "is a folder"),
        (&["--chars", "0"], "from 1 to 100000"),
    ] {
        let ran = digest(&World::new(), arguments, "");
        assert!(ran.code == Some(2) && ran.stderr.contains(cause), "{ran:?}");
    }
}

#[test]
fn a_fixture_that_fails_every_test_shows_its_error() {
    let names = Vec::from_iter(('a'..='z').map(|letter| format!("test_{letter}")));
    let fixture =
        "    def app():\n        db = connect()\n        # load the test data\n        load(db)\n";
    let error = ">       db.executescript(data)\nE       sqlite3.IntegrityError: NOT NULL constraint failed: post.tags\n";
    let mut output = "===== ERRORS =====\n".to_owned();
    for name in &names {
        output += &format!(
            "_____ ERROR at setup of {name} _____\n\n{fixture}{error}\ntests/conftest.py:26: IntegrityError\n"
        );
    }
    for name in &names {
        output += &format!(
            "ERROR tests/test_blog.py::{name} - sqlite3.IntegrityError: NOT NULL cons...\n"
        );
    }
    let digest = World::new()
        .start(TRIPLINE, &["digest"], output + "26 errors in 0.97s\n")
        .finish()
        .stdout;
    assert!(digest.contains("constraint failed: post.tags"), "{digest}");
}
