//! How the common runtimes write a stack trace, and where they keep code that is not the project's.

/// Parts of a path, with `/` for `\`. None is as general as `/usr/` or `/go/src/`, where projects live too.
const LIBRARY_PATHS: &[&str] = &[
    // Python
    "/site-packages/",
    "/dist-packages/",
    "/lib/python3.",
    "/lib64/python3.",
    "/Programs/Python/",
    "<frozen ",
    // Node
    "node_modules/",
    "(node:",
    "at node:",
    "at async node:",
    "(<anonymous>)",
    // Go
    "/pkg/mod/",
    "/usr/local/go/",
    "/usr/lib/go",
    "/go/src/testing/",
    "/go/src/runtime/",
    "/libexec/src/",
    "/hostedtoolcache/go/",
    "Files/Go/",
    // Go and PHP
    "/vendor/",
    "[internal function]",
    // Rust
    "/rustc/",
    "/.rustup/",
    "cargo/registry/",
    "/.cargo/git/",
    // Ruby
    "/gems/",
    "/lib/ruby/",
    "<internal:",
];
/// How the functions of Java's, .NET's and Rust's own libraries and their common frameworks begin.
const LIBRARY_NAMESPACES: &[&str] = &[
    "java.",
    "javax.",
    "jakarta.",
    "jdk.",
    "sun.",
    "com.sun.",
    "kotlin.",
    "kotlinx.",
    "scala.",
    "org.junit.",
    "junit.",
    "org.testng.",
    "org.mockito.",
    "org.gradle.",
    "org.springframework.",
    "org.hibernate.",
    "org.apache.catalina.",
    "org.apache.coyote.",
    "org.apache.tomcat.",
    "org.apache.maven.",
    "org.eclipse.jetty.",
    "io.netty.",
    "reactor.",
    "com.fasterxml.",
    "System.",
    "Microsoft.",
    "Xunit.",
    "NUnit.",
    "std::",
    "core::",
    "alloc::",
    "test::",
    "tokio::",
    "__",
];

/// Whether the line names a stack frame.
pub fn is_frame(line: &str) -> bool {
    is_bare_frame(line) || is_bare_frame(without_gutter(line))
}

fn is_bare_frame(line: &str) -> bool {
    let text = line.trim_start_matches([' ', '\t', '|']);
    // JavaScript, Java, C# and Ruby.
    let is_named =
        (text.starts_with("at ") || text.starts_with("from ")) && text.contains(['(', ':']);
    let is_python_or_rust = text.starts_with("File \"") || after_number(text, ": ").is_some();
    // PHP, gdb and the sanitizers.
    let is_numbered = text
        .strip_prefix('#')
        .and_then(|rest| after_number(rest, " "))
        .is_some();
    let is_indented = text.len() < line.len();
    // Rails logs its frames at the margin.
    let is_ruby = text.contains(".rb:")
        && text.contains(":in ")
        && text.ends_with('\'')
        && !text.contains("': ");
    (is_indented && (is_named || is_python_or_rust)) || is_go_place(line) || is_numbered || is_ruby
}

fn is_go_place(line: &str) -> bool {
    line.trim_start_matches(' ').starts_with('\t') && line.contains(".go:")
}

fn after_number<'a>(text: &'a str, separator: &str) -> Option<&'a str> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    rest.strip_prefix(separator)
        .filter(|_| rest.len() < text.len())
}

/// The number of lines of the frame with which these begin, or 0. Go and Rust put its place below its function, and
/// Python its source.
pub fn frame_length(lines: &[&str]) -> usize {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut lines = lines.iter().map(|line| without_gutter(line)).peekable();
    let first = lines.next().unwrap_or_default();
    let next = lines.peek().copied().unwrap_or_default();
    // Ruby's first frame is at the margin, on the line of the message.
    let is_ruby = first.contains(":in `") || first.contains(":in '");
    if is_go_place(next) {
        2
    } else if !is_frame(first) && !is_ruby && !is_pytest_frame(first) {
        0
    } else if is_python_frame(first) {
        1 + lines
            .take_while(|line| indent(line) > indent(first))
            .count()
    } else {
        let is_rust = after_number(first.trim(), ": ").is_some();
        1 + usize::from(is_rust && next.trim_start().starts_with("at "))
    }
}

/// Python lists the frame that raised last, and the other runtimes first.
pub fn is_python_frame(line: &str) -> bool {
    let line = without_gutter(line);
    line.trim_start().starts_with("File \"") || is_pytest_frame(line)
}

/// Such as `app/cart.py:22: in total`.
fn is_pytest_frame(line: &str) -> bool {
    let place = line.split_once(".py:");
    place.is_some_and(|(_, rest)| after_number(rest, ": in ").is_some())
}

/// Whether the lines of a frame are those of a library's code.
pub fn is_library(frame: &[&str]) -> bool {
    let place = if is_python_frame(frame[0]) {
        frame[0]
    } else {
        frame[frame.len() - 1]
    };
    let place = without_gutter(place).trim().replace('\\', "/");
    // Java may name a class loader first.
    let starts = [
        place.strip_prefix("at app//"),
        place.strip_prefix("at "),
        after_number(&place, ": "),
    ];
    let function = starts
        .into_iter()
        .flatten()
        .next()
        .unwrap_or_default()
        .trim_start_matches('<');
    // .NET names a file only for code that was built here, and only Node puts a space before a function's place.
    let is_own = (place.contains(":line ") && !place.contains(" in /_/")) || place.contains(" (");
    let has_namespace = LIBRARY_NAMESPACES
        .iter()
        .any(|start| function.starts_with(start));
    let has_path = LIBRARY_PATHS.iter().any(|part| place.contains(part));
    // Node opens the error's properties on the line of the last frame, and Ruby puts the message on the first.
    let says_more = place.ends_with('{') || place.contains("': ");
    (has_path || (has_namespace && !is_own)) && !says_more
}

/// Drops the `api-1  |` or `[api]` of a process manager, or the bare `|` of a Python exception group.
pub fn without_gutter(line: &str) -> &str {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || " -_.:".contains(c);
    let rest = match line.strip_prefix('[') {
        Some(tagged) => tagged.trim_start_matches(is_in_name).strip_prefix("] "),
        None => line.trim_start_matches(is_in_name).strip_prefix("| "),
    };
    rest.unwrap_or(line)
}

/// Whether `line` would belong to the same trace as the line before it. The first line back at the
/// margin does: in Python it names the error, and in Go the next function.
pub fn continues(previous: &str, line: &str) -> bool {
    // The bare `|` of an exception group is part of its indentation.
    let bare = |line| {
        if str::starts_with(line, ' ') {
            line
        } else {
            without_gutter(line)
        }
    };
    let (previous, line) = (bare(previous), bare(line));
    let is_link = |line: &str| {
        ["Caused by", "During handling of", "The above exception"]
            .iter()
            .any(|start| line.starts_with(start))
    };
    let in_body = |line: &str| line.starts_with([' ', '\t']) || is_link(line) || is_frame(line);
    in_body(line) || (in_body(previous) && (is_link(previous) || !line.starts_with("Traceback")))
}

/// Whether the line heads a Python trace, whose error is named below its frames.
pub fn starts_traceback(line: &str) -> bool {
    line.ends_with("Traceback (most recent call last):")
}

/// The following line that says what went wrong, where the matched line only announces it.
pub fn cause<'a>(
    matched: &str,
    mut following: impl Iterator<Item = &'a str> + Clone,
) -> Option<&'a str> {
    if starts_traceback(matched) || following.clone().next().is_some_and(starts_traceback) {
        following.find(|line| {
            !line.starts_with(' ')
                && !without_gutter(line).starts_with(' ')
                && !starts_traceback(line)
        })
    } else {
        following.next().filter(|_| matched.ends_with(':'))
    }
}
