//! The test that a runner has named in a process's environment.

pub const TEST_VARIABLE: &str = "NOSTRAY_TEST";

/// A name is kept for every member, and a variable can have 128 KiB.
const LONGEST_NAME: usize = 4096;

type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

const READERS: [fn(Lookup<'_>) -> Option<String>; 4] =
    [|get| get(TEST_VARIABLE), nextest, pytest, bats];

pub fn test_in_environment(get: Lookup<'_>) -> Option<String> {
    innermost_test(get, &|name| std::env::var(name).ok())
}

/// Where runners are nested, a name that `ours` lacks comes first: it is the inner one.
fn innermost_test(get: Lookup<'_>, ours: Lookup<'_>) -> Option<String> {
    let get = |name: &str| Some(get(name)?.trim().to_owned()).filter(|value| !value.is_empty());
    let names = READERS
        .iter()
        .filter_map(|read| read(&get).map(|name| (read(ours).as_ref() == Some(&name), name)));
    names
        .min_by_key(|(is_ours_too, _)| *is_ours_too)
        .map(|(_, name)| name.chars().take(LONGEST_NAME).collect())
}

fn nextest(get: Lookup<'_>) -> Option<String> {
    let test = get("NEXTEST_TEST_NAME")?;
    Some(get("NEXTEST_BINARY_ID").map_or_else(|| test.clone(), |binary| format!("{binary} {test}")))
}

fn pytest(get: Lookup<'_>) -> Option<String> {
    let current = get("PYTEST_CURRENT_TEST")?;
    let phases = [" (setup)", " (call)", " (teardown)"];
    Some(
        phases
            .iter()
            .find_map(|phase| current.strip_suffix(phase))
            .unwrap_or(&current)
            .into(),
    )
}

/// bats makes a function's name of the test's: `_` for a space, `-` and hex for any other mark.
fn bats(get: Lookup<'_>) -> Option<String> {
    let function = get("BATS_TEST_NAME")?;
    let mut rest = function
        .strip_prefix("test_")
        .unwrap_or(&function)
        .as_bytes();
    let mut name = Vec::new();
    while let Some((&byte, after)) = rest.split_first() {
        let hex = after
            .get(..2)
            .and_then(|hex| u8::from_str_radix(str::from_utf8(hex).ok()?, 16).ok());
        let (decoded, skipped) = match (byte, hex) {
            (b'-', Some(encoded)) => (encoded, 2),
            (b'_', _) => (b' ', 0),
            _ => (byte, 0),
        };
        name.push(decoded);
        rest = &after[skipped..];
    }
    let name = String::from_utf8_lossy(&name);
    let file = get("BATS_TEST_FILENAME").and_then(|path| path.rsplit('/').next().map(String::from));
    Some(file.map_or_else(|| name.to_string(), |file| format!("{file}: {name}")))
}

#[cfg(test)]
mod tests {
    use super::{innermost_test, test_in_environment};

    fn name(variables: &[(&str, &str)]) -> Option<String> {
        test_in_environment(&|wanted| {
            variables
                .iter()
                .find(|(name, _)| *name == wanted)
                .map(|(_, value)| value.to_string())
        })
    }

    #[test]
    fn each_runner_is_read() {
        assert_eq!(
            name(&[("PYTEST_CURRENT_TEST", "t.py::a[x (y)] (call)")]).unwrap(),
            "t.py::a[x (y)]"
        );
        assert_eq!(
            name(&[
                ("NEXTEST_TEST_NAME", "boots"),
                ("NEXTEST_BINARY_ID", "app::api")
            ])
            .unwrap(),
            "app::api boots"
        );
        let bats = [
            ("BATS_TEST_NAME", "test_a_b-5fc-3a_-c3-a9"),
            ("BATS_TEST_FILENAME", "/x/api.bats"),
        ];
        assert_eq!(name(&bats).unwrap(), "api.bats: a b_c: é");
    }

    #[test]
    fn a_name_that_the_guard_inherited_comes_last() {
        let ours = |name: &str| (name == "NOSTRAY_TEST").then(|| "outer".to_owned());
        let theirs = |name: &str| {
            (name == "PYTEST_CURRENT_TEST")
                .then(|| "inner".into())
                .or(ours(name))
        };
        assert_eq!(innermost_test(&theirs, &ours).unwrap(), "inner");
    }

    #[test]
    fn our_own_variable_comes_first_unless_empty() {
        assert_eq!(
            name(&[("PYTEST_CURRENT_TEST", "b"), ("NOSTRAY_TEST", "a")]).unwrap(),
            "a"
        );
        assert_eq!(
            name(&[("PYTEST_CURRENT_TEST", "b"), ("NOSTRAY_TEST", "")]).unwrap(),
            "b"
        );
        assert_eq!(name(&[]), None);
    }
}
