//! What a repository tells agents, from the records that `prepare.sh` prints. Pure.

use serde::Deserialize;
use superagent_domain::text::line;

const DESCRIPTION_CHARS: usize = 400;
const LISTED_FILES: usize = 40;

#[derive(Default, Deserialize)]
struct Skill {
    description: Option<String>,
}

pub(crate) fn record<'a>(output: &'a str, name: &str) -> Option<&'a str> {
    output.split('\u{1e}').skip(1).find_map(|record| record.strip_prefix(name)?.strip_prefix('\n'))
}

/// The lists come first, since a long text is shown only from its start.
pub(crate) fn read(output: &str) -> Option<String> {
    let file = |path: &str| {
        Some(record(output, &format!("file {path}"))?.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
    };
    let paths = record(output, "files")?.lines();
    let skills: Vec<String> = (paths.clone().filter(|path| path.ends_with("/SKILL.md")))
        .map(|path| format!("- {path}: {}", description(&file(path).unwrap_or_default())))
        .collect();
    let nested: Vec<&str> = paths.filter(|path| path.ends_with("/AGENTS.md")).take(LISTED_FILES).collect();
    let main = ["AGENTS.md", "CLAUDE.md"].into_iter().find_map(|path| {
        file(path).filter(|text| !text.trim().is_empty()).map(|text| format!("{path}:\n{}", text.trim()))
    });
    let parts = [
        (!skills.is_empty()).then(|| {
            format!("Skills. When one fits what you are about to do, `read` it first:\n{}", skills.join("\n"))
        }),
        (!nested.is_empty()).then(|| {
            format!("Before you work in one of these folders, `read` its file: {}", nested.join(", "))
        }),
        main,
    ];
    parts.into_iter().flatten().reduce(|first, second| format!("{first}\n\n{second}"))
}

/// People write colons in a description without quoting it, which is not YAML.
fn description(skill: &str) -> String {
    let header = skill.strip_prefix("---").and_then(|rest| rest.split("\n---").next()).unwrap_or_default();
    let plain = || header.lines().find_map(|row| row.strip_prefix("description:")).map(Into::into);
    let Skill { description } = serde_saphyr::from_str(header).unwrap_or_default();
    line(&description.or_else(plain).unwrap_or_default(), DESCRIPTION_CHARS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skill_is_described_as_people_write_it() {
        for header in [
            "---\nname: a\ndescription: >\n  Use it:\n  often\n---\nBody",
            "\u{feff}---\r\ndescription: \"Use it: often\"\r\n---\r\n",
            "---\ndescription: Use it: often\n---\n",
        ] {
            let output = format!("\u{1e}files\nskills/a/SKILL.md\n\u{1e}file skills/a/SKILL.md\n{header}");
            assert!(read(&output).unwrap().ends_with("\n- skills/a/SKILL.md: Use it: often"), "{header}");
        }
    }
}
