//! Notices a Node plugin that is configured beside `projects`, which do not inherit it.
//!
//! Vitest before 5 and jest then never load the plugin, so the plugin cannot say so itself.

use std::fs;
use std::path::Path;

const LAUNCHERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];
const CONFIG_EXTENSIONS: [&str; 7] = ["ts", "mts", "cts", "js", "mjs", "cjs", "json"];

struct Runner {
    name: &'static str,
    config_stems: &'static [&'static str],
    remedy: &'static str,
}

const RUNNERS: [Runner; 2] = [
    Runner {
        name: "vitest",
        config_stems: &["vitest.config", "vite.config"],
        remedy: "give each project `extends: true` or `runner: \"nostray/vitest\"`",
    },
    Runner {
        name: "jest",
        config_stems: &["jest.config", "package"],
        remedy: "give each project `testRunner: \"nostray/jest\"`",
    },
];

/// The warning to give if the command ends and no plugin has reported a test.
pub fn warning(command: &[String]) -> Option<String> {
    let mut candidates = RUNNERS.iter().filter(|it| it.may_run_tests(command));
    candidates.find_map(|runner| {
        let (file, remedy) = (runner.config_with_projects()?, runner.remedy);
        Some(format!(
            "no test was checked: the `projects` of {file} do not inherit the plugin; {remedy}"
        ))
    })
}

impl Runner {
    fn may_run_tests(&self, command: &[String]) -> bool {
        let stem_is = |word: &String, name: &str| {
            Path::new(word).file_stem().is_some_and(|stem| stem == name)
        };
        let names = |name: &str| command.iter().any(|word| stem_is(word, name));
        let is_test_script =
            LAUNCHERS.into_iter().any(names) && command.iter().any(|word| word.starts_with("test"));
        let runs_no_test = ["bench", "list", "--listTests", "--help", "--version"];
        (names(self.name) || is_test_script) && !runs_no_test.into_iter().any(names)
    }

    fn config_with_projects(&self) -> Option<String> {
        let plugin = format!("nostray/{}", self.name);
        let has_both = |text: String| text.contains(&plugin) && text.contains("projects");
        let files = self.config_stems.iter().flat_map(|stem| {
            CONFIG_EXTENSIONS
                .iter()
                .map(move |extension| format!("{stem}.{extension}"))
        });
        files
            .filter(|file| Path::new(file).is_file())
            .find(|file| fs::read_to_string(file).is_ok_and(has_both))
    }
}
