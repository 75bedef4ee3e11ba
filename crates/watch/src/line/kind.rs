//! The one classifier: what a line says, taken alone. Its evidence is in `kinds.txt`.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};

/// Evidence is looked for in this much of a line.
const READ_BYTES: usize = 1_000;
/// `cart.c:3`, `cart.ts(1,14)`, `Cart.java:[7,16]` `"cart.py", line 3` or `line 3 of cart.py`. Each group is a file.
const PLACE: &str = r#"([^\s"'`(\[<=,|]*[\w\]]\.[A-Za-z]\w{0,6})["']?(?::\[?|\(|,? (?:on )?line )\d|[Ll]ine [\d:]+ of (\S+\.[A-Za-z]\w*)"#;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The tool states that its run has failed.
    Failure,
    /// A bad word, with or without a place.
    Trouble,
    /// Only a place in a source file, as in a stack frame, or an error in another language.
    Place,
    Warning,
    /// The tool states that tests have passed.
    TestsPass,
    /// It states any other success.
    Pass,
    /// A server is up.
    Ready,
    /// A watcher runs again.
    Start,
    /// Somebody else's text, which may say anything.
    Quoted,
    Other,
}

impl Kind {
    pub fn is_trouble(self) -> bool {
        matches!(self, Self::Failure | Self::Trouble | Self::Place)
    }

    pub fn is_pass(self) -> bool {
        matches!(self, Self::Pass | Self::TestsPass)
    }
}

struct Evidence {
    /// The name of each regex in the set.
    names: Vec<&'static str>,
    set: RegexSet,
}

fn rows() -> impl Iterator<Item = (&'static str, &'static str)> {
    let rows = include_str!("kinds.txt")
        .lines()
        .filter(|row| !row.starts_with('#'));
    rows.filter_map(|row| row.split_once(' '))
        .map(|(name, regex)| (name, regex.trim_start()))
}

fn compile(regex: &str) -> Regex {
    RegexBuilder::new(regex)
        .unicode(false)
        .build()
        .expect("the regex is valid")
}

static EVIDENCE: LazyLock<Evidence> = LazyLock::new(|| {
    let (names, regexes): (_, Vec<_>) = rows().chain([("place", PLACE)]).unzip();
    let set = RegexSetBuilder::new(regexes).unicode(false).build();
    Evidence {
        names,
        set: set.expect("the regexes are valid"),
    }
});
static PLACES: LazyLock<Regex> = LazyLock::new(|| compile(PLACE));
static ZERO_COUNTS: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        rows()
            .find(|(name, _)| *name == "none")
            .expect("there is such a row")
            .1,
    )
});

/// Says whether the text has the evidence of a name.
fn evidence_in(text: &[u8]) -> impl Fn(&str) -> bool + use<> {
    let found = EVIDENCE.set.matches(text);
    let names = Vec::from_iter(found.iter().map(|row| EVIDENCE.names[row]));
    move |name| names.contains(&name)
}

/// The first test that holds decides: quoted text comes first, and bad news before good.
pub fn kind(line: &str) -> Kind {
    let text = &line.trim_end().as_bytes()[..line.trim_end().len().min(READ_BYTES)];
    let has = evidence_in(text);
    let is_bad =
        has("bad") && (!has("none") || evidence_in(&ZERO_COUNTS.replace_all(text, b" "))("bad"));
    let has_place = has("place") && place(line).is_some();
    match () {
        _ if has("quoted")
            || (has("tick")
                && (is_bad || !(has("pass") || has("ready") || has("tests") || has("none")))) =>
        {
            Kind::Quoted
        }
        _ if has("failure") => Kind::Failure,
        _ if has("warning")
            && !has("none")
            && !has("tests")
            && !has("start")
            && !has_error_first(line) =>
        {
            Kind::Warning
        }
        _ if is_bad => Kind::Trouble,
        _ if has("start") => Kind::Start,
        _ if has("ready") => Kind::Ready,
        _ if has_place || has("frame") => Kind::Place,
        _ if has("tests") => Kind::TestsPass,
        _ if has("pass") || has("none") => Kind::Pass,
        _ => Kind::Other,
    }
}

/// An error's message may hold a word of warning.
fn has_error_first(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    let warning = line.find("warn").or(line.find("deprecat"));
    line.find("error")
        .is_some_and(|error| Some(error) < warning)
}

/// The first file whose line is named, as it is written.
pub fn place(line: &str) -> Option<&str> {
    let mut files = PLACES
        .captures_iter(line.as_bytes())
        .filter_map(|found| str::from_utf8(found.get(1).or(found.get(2))?.as_bytes()).ok());
    // A host and its port look much the same.
    files.find(|file| !file.contains("://") || file.starts_with("file:"))
}

#[cfg(test)]
mod tests {
    use super::Kind::*;
    use super::*;

    #[test]
    fn each_line_has_its_kind() {
        for (line, expected) in [
            ("Found 2 errors. Watching for file changes.", Failure),
            ("Tests:       1 failed, 3 passed, 4 total", Failure),
            ("ERROR job 17 failed", Trouble),
            (
                r#"a.ts(1,9): error TS2345: Argument of type '"GET /users"' is wrong"#,
                Trouble,
            ),
            ("a.ts(1,9): error TS2304: Cannot find name 'warn'.", Trouble),
            (r#"127.0.0.1 - "GET /cart HTTP/1.1" 500 21"#, Trouble),
            ("cart.c:3:9: Fehler: unbekannt", Place),
            ("cart.c:3:9: warning: unused error", Warning),
            ("===== 3 passed, 1 warning in 0.1s =====", TestsPass),
            ("Found 0 errors. Watching for file changes.", Pass),
            ("Uvicorn running on http://127.0.0.1:8000", Ready),
            (" RERUN  src/errors.ts x1", Start),
            ("  ✓ throws an error for 2 failed items", Quoted),
            ("  3 | throw new TypeError()", Quoted),
            ("[vite] page reload src/error.ts", Other),
            ("GET /api?error=failed 200 512", Quoted),
            ("fetching https://example.com:8443/a", Other),
        ] {
            assert_eq!(kind(line), expected, "{line}");
        }
    }

    #[test]
    fn a_place_is_the_file_as_it_is_written() {
        for (line, file) in [
            ("    at total (/app/src/cart.ts:3:9)", "/app/src/cart.ts"),
            (r#"  File "shop/cart.py", line 3, in total"#, "shop/cart.py"),
            ("app/[id]/page.tsx(1,14): error", "id]/page.tsx"),
        ] {
            assert_eq!(place(line), Some(file));
        }
    }
}
