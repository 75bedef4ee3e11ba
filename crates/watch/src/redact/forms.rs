//! Secrets that are known by their form or their position. `forms.txt` is the table.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use regex::bytes::{Regex, RegexBuilder};

use super::looks::{
    CLIP, could_be_generated, has_digit_and_letter, is_mixed_case, is_placeholder, leading,
    looks_random, may_go_on,
};
use super::names::is_remark;

/// What the table's capital words stand for. A colour that is written out, such as `[36m`, parts two words.
const SHORTHANDS: [(&str, &str); 5] = [
    ("START", r"(?:^|[[:^alnum:]]|[\[;]\d\d?m)"),
    ("THEN", r"(?:GAP[^|;&]*?)??GAP"),
    ("GAP", r#"[ "',\\]+"#),
    ("ARG", r#"[^\s"'\\]+"#),
    ("PAUSE", r"(?:$|…)"),
];

struct Form {
    signs: Vec<&'static str>,
    source: &'static str,
    test: &'static str,
    regex: OnceLock<Regex>,
}

static FORMS: LazyLock<Vec<Form>> = LazyLock::new(|| {
    let rows = include_str!("forms.txt").split("\nsigns ").skip(1);
    let form = |rows: &'static str| {
        let (signs, rest) = rows.split_once("\nregex ")?;
        let (source, rest) = rest.split_once("\nif ")?;
        Some(Form {
            signs: signs.split_whitespace().collect(),
            source,
            test: rest.split_whitespace().next()?,
            regex: OnceLock::new(),
        })
    };
    Vec::from_iter(rows.map(|rows| form(rows).expect("a form has three rows")))
});

impl Form {
    fn regex(&self) -> &Regex {
        self.regex.get_or_init(|| {
            let mut source = self.source.to_owned();
            for (word, meaning) in SHORTHANDS {
                source = source.replace(word, meaning);
            }
            let signs = Vec::from_iter(self.signs.iter().map(|sign| regex::escape(sign)));
            let source = source.replace("SIGN", &format!("(?:{})", signs.join("|")));
            let regex = RegexBuilder::new(&source).unicode(false).build();
            regex.expect("the table's regexes are valid")
        })
    }
}

pub fn find(line: &str) -> Vec<Range<usize>> {
    let mut found = cookies(line);
    for form in FORMS.iter() {
        if !form.signs.iter().any(|sign| line.contains(sign)) {
            continue;
        }
        for groups in form.regex().captures_iter(line.as_bytes()) {
            let group = groups.get(1).expect("each form has a group");
            let secret = line[group.range()].trim_end_matches(CLIP);
            let (before, following) = (
                &line[..group.start()],
                &line[group.start() + secret.len()..],
            );
            let secret = secret_part(form.test, before, secret, following);
            found.extend(secret.map(|part| group.start() + part.start..group.start() + part.end));
        }
    }
    found
}

/// The test that a form's `if` names. It gives the part of the text that is the secret.
fn secret_part(test: &str, before: &str, text: &str, following: &str) -> Option<Range<usize>> {
    let is_given = || !is_placeholder(text) && !is_remark(text);
    let is_secret = match test {
        "always" => true,
        "given" => is_given(),
        // A flag may have no value before the next, and Docker's `-p` also publishes a port.
        "argument" => is_given() && !text.starts_with('-') && !is_ports(text),
        "generated" => following.starts_with(CLIP) || could_be_generated(text, following),
        "token" => is_token(text),
        "key-body" => text
            .split(['\\', ' '])
            .any(|word| word.len() >= 16 && is_mixed_case(word)),
        // An image has its tag in the same place.
        "login" => looks_random(text) && !following.starts_with("@sha256"),
        "url-password" => return url_password(before, text, following),
        "webhook" => return webhook_path(text, following),
        _ => unreachable!("the table names no such test"),
    };
    is_secret.then_some(0..text.len())
}

fn is_ports(text: &str) -> bool {
    text.contains(':') && !text.contains(char::is_alphabetic)
}

/// Tells a token from a long name, and from one that holds a UUID. Its prefix proves nothing.
fn is_token(text: &str) -> bool {
    let body = text.get(3..).unwrap_or_default();
    let parts = Vec::from_iter(text.split(['-', '_', '.']));
    let least = if parts.len() <= 2 { 6 } else { 13 };
    (is_mixed_case(body) && (body.len() >= 30 || could_be_generated(body, "")))
        || parts
            .iter()
            .any(|part| part.len() >= least && has_digit_and_letter(part))
}

/// `text` is what follows `://user:`, up to and with an `@`, or else to where the line pauses.
fn url_password(before: &str, text: &str, following: &str) -> Option<Range<usize>> {
    let user = before.trim_end_matches(':').rsplit('/').next()?;
    // A user's name can have a dot too, but seldom two.
    let is_domain = user.matches('.').count() > 1 || user.ends_with(".com");
    let is_host =
        user == "localhost" || user.starts_with("git@") || (is_domain && !user.contains('@'));
    let digits = leading(text, |c| c.is_ascii_digit());
    let after_digits = &text[digits.len()..];
    let ends_port = after_digits.starts_with(['/', '?', '&', ',', ';', ')', '\'', '\\'])
        || (following.is_empty()
            && after_digits
                .chars()
                .all(|c| c.is_ascii_digit() || ".:]>`".contains(c)));
    let is_port = (1..=5).contains(&digits.len()) && ends_port;
    let password = text
        .strip_suffix('@')
        .or((!is_host && may_go_on(following)).then_some(text))?;
    let is_image_tag = following.starts_with("sha256:");
    (!is_port && !is_image_tag && !is_placeholder(password)).then_some(0..password.len())
}

/// A webhook's path, from its first random part on.
fn webhook_path(path: &str, following: &str) -> Option<Range<usize>> {
    let mut start = 0;
    for part in path.split_inclusive('/') {
        let word = leading(part, |c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let rest = &path[start + word.len()..];
        let is_file = rest.starts_with('.') && rest[1..].starts_with(char::is_alphabetic);
        if !is_file && could_be_generated(word, if rest.is_empty() { following } else { rest }) {
            return Some(start..path.len());
        }
        start += part.len();
    }
    None
}

/// The values in a cookie header that could be generated, unlike `theme=dark` and `Path=/`.
fn cookies(line: &str) -> Vec<Range<usize>> {
    static LIST: LazyLock<Regex> = LazyLock::new(|| {
        let source = r#"(?i-u)cookies?[\\"'\]]*[:=,> ][\\"'\[> ]*([\w.-]+=[^\s"'\\;]*(?:; ?[\w.-]+(?:=[^"'\\;]*)?)*)"#;
        Regex::new(source).expect("the regex is valid")
    });
    let mut found = Vec::new();
    if !line.contains("ookie") && !line.contains("OOKIE") {
        return found;
    }
    for list in LIST
        .captures_iter(line.as_bytes())
        .filter_map(|groups| groups.get(1))
    {
        let mut start = list.start();
        for pair in line[list.range()].split_inclusive(';') {
            if let Some((name, rest)) = pair.split_once('=') {
                let value = leading(rest, |c| !"; …".contains(c));
                let value = start + name.len() + 1..start + name.len() + 1 + value.len();
                let is_domain = name.trim().eq_ignore_ascii_case("domain");
                if !is_domain && could_be_generated(&line[value.clone()], &line[value.end..]) {
                    found.push(value);
                }
            }
            start += pair.len();
        }
    }
    found
}
