//! Collects the steps in their order, applies the user's flags to each, and passes it on.

use crate::step::{Finding, Status, Step};
use crate::{ADVISORY, EARLIER_FAILURE, Settings};

pub struct Ledger<'a> {
    pub settings: &'a Settings,
    show: &'a dyn Fn(&Step),
    /// Those that were asked for, or needed.
    pub steps: Vec<Step>,
    settled: usize,
}

impl<'a> Ledger<'a> {
    pub fn new(settings: &'a Settings, show: &'a dyn Fn(&Step)) -> Self {
        Self {
            settings,
            show,
            steps: Vec::new(),
            settled: 0,
        }
    }

    pub fn add(&mut self, mut step: Step) {
        let (settings, id) = (self.settings, self.settings.steps()[self.settled]);
        self.settled += 1;
        if !settings.runs(id) {
            return;
        }
        if step.status == Status::Warn && settings.strict {
            step.status = Status::Fail;
        }
        if id == "source-resolves" || ADVISORY.contains(&id) && !settings.strict {
            step = step.at_worst_a_warning();
        }
        let is_required = settings.required.iter().any(|required| required == id);
        if step.status == Status::Skip && (is_required || step.is_unfinished && settings.strict) {
            let why = if is_required {
                "it is required, and could not run"
            } else {
                "--strict needs it, and it could not finish"
            };
            step = Step::fail(
                "step_skipped",
                vec![Finding::new(format!("{why}: {}", step.summary))],
            );
        }
        let step = step.named(id);
        (self.show)(&step);
        self.steps.push(step);
    }

    /// Whether no step that is still to come will run.
    pub fn is_complete(&self) -> bool {
        !self.settings.steps()[self.settled..]
            .iter()
            .any(|id| self.settings.runs(id))
    }

    pub fn skip_the_rest(&mut self) {
        (self.settled..self.settings.steps().len())
            .for_each(|_| self.add(Step::skip(EARLIER_FAILURE)));
    }
}
