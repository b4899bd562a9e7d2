//! The result of a tuning.

use serde::Serialize;
use serde_json::{Map, Value};

use super::Parameter;
use crate::batch::RunInfo;
use crate::contest::comparison::{Comparison, Finding};
use crate::contest::conclusion::evidence;

/// A value for each parameter, by its name.
pub type Values = Map<String, Value>;

/// `summary.json`, and what `--json` prints.
#[derive(Serialize)]
pub struct Tuning {
    /// The version of this format.
    pub format: u32,
    /// The game's name.
    pub game: String,
    /// The policy, as the user named it.
    pub player: String,
    /// What was tuned.
    pub parameters: Vec<Parameter>,
    /// Where the search started.
    pub start: Values,
    /// What it arrived at. Only `finding` says whether these are any better.
    pub best: Values,
    /// Where it was after each step.
    pub path: Vec<Values>,
    /// Rounds of the search that were void, and episodes of it that the policy failed.
    pub failures: u64,
    /// `best` as A against `start` as B, on fresh seeds. `None` if the run stopped before its end.
    pub test: Option<Comparison>,
    /// What the test says of `best`.
    pub finding: Finding,
    /// That, and the test's caveats, in one sentence.
    pub conclusion: String,
    /// How the last batch was run, with the time and the folder of the whole.
    #[serde(flatten)]
    pub run_info: RunInfo,
}

/// The search's own results chose the values, so they are no evidence for them. Only the test is.
pub(super) fn conclusion(test: Option<&Comparison>, parameters: usize) -> String {
    let Some(test) = test else {
        return "The run stopped before its test ended, so nothing shows that the tuned values are better.".to_owned();
    };
    let evidence = format!("on fresh seeds {}", evidence(test, "they", "their"));
    let (found, advice) = match test.finding {
        Finding::Better if parameters > 1 => (
            "better than the starting ones",
            "use them together, since that does not show which of them matter",
        ),
        Finding::Better => ("better than the starting ones", "use them"),
        Finding::Worse => ("worse than the starting ones", "keep the starting values"),
        _ => {
            let open = format!("The tuned values are not shown to be better: {evidence}");
            let sound = format!("{open}, which luck can explain; keep the starting values");
            return test.caveats.sentence(&sound, &open);
        }
    };
    test.caveats.sentence(
        &format!("The tuned values are {found}: {evidence}, which luck does not explain; {advice}"),
        &format!("The tuned values seem {found} ({evidence})"),
    )
}
