//! Whether a command is a *check*: one that tests, builds, lints or type-checks, by its name or its script's.

/// Programs that do nothing else.
const CHECKERS: &str = "pytest unittest tox nox mypy pyright ruff flake8 pylint jest vitest mocha ava tsc tsgo vue-tsc \
    eslint oxlint biome stylelint rspec rubocop phpunit pest phpstan ctest ninja golangci-lint staticcheck shellcheck \
    xcodebuild msbuild";
/// Programs that run the program, script or task that their next word names.
const RUNNERS: &str = "npm npx pnpm pnpx yarn bun bunx deno node tsx turbo nx next vite playwright python python3 uv uvx \
    poetry pdm hatch pipenv manage.py cargo go make just task rake rails bundle composer php artisan gradle gradlew mvn \
    mvnw dotnet swift mix zig cmake bazel docker sh bash env time timeout nice sudo";
/// A runner's own words, which come before that one.
const RUNNER_WORDS: &str = "run run-script exec dlx x tool workspace compose clean";
/// The options of a runner that take a value.
const VALUED_OPTIONS: &str =
    "-C -F -f -w --filter --prefix --cwd --dir --directory --workspace --project --with";
/// A script or task is a check if a part of its name is one of these.
const CHECKING_WORDS: &str =
    "test tests spec specs build lint check checks typecheck tsc compile verify vet clippy nextest";

fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

/// `words` are one program's, perhaps after assignments.
pub fn is_check(words: &[String]) -> bool {
    if words
        .iter()
        .any(|word| is_among(word, "--help --version --watch format"))
    {
        return false;
    }
    let mut runner = None;
    let mut words = words
        .iter()
        .map(|word| word.trim_matches(['"', '\'', '(', ')']));
    while let Some(word) = words.next() {
        let name = word.rsplit('/').next().unwrap_or(word);
        let is_checking = name
            .split(['-', '_', ':', '.'])
            .any(|part| is_among(part, CHECKING_WORDS));
        if runner.is_some() && is_among(word, VALUED_OPTIONS) {
            words.next();
        } else if is_among(name, RUNNERS) {
            runner = Some(name);
        } else if word.starts_with('-') {
            if is_among(word, "--test --build") {
                return true;
            }
        } else if !(word.contains(['=', '>'])
            || word.starts_with(|c: char| c.is_ascii_digit())
            || is_among(word, RUNNER_WORDS))
        {
            // The shell's own `test` compares things.
            return is_among(name, CHECKERS)
                || (is_checking && (runner.is_some() || word != "test"));
        } else if word == "clean" && runner == Some("make") {
            runner = Some("");
        }
    }
    runner == Some("make")
}
