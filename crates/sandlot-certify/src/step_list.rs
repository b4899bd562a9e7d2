//! Collects the steps in their order, applies the user's flags to each, and passes it on.

use crate::step::{Finding, Status, Step};
use crate::{EARLIER_FAILURE, Settings, StepId};

pub struct StepList<'a> {
    pub settings: &'a Settings,
    show: &'a dyn Fn(&Step),
    /// Those that were asked for, or needed.
    pub steps: Vec<Step>,
    /// Those that will run, and have not been added yet.
    pending: Vec<StepId>,
    with_findings: Vec<StepId>,
}

impl<'a> StepList<'a> {
    pub fn new(settings: &'a Settings, show: &'a dyn Fn(&Step)) -> Self {
        let mut pending = settings.steps().to_vec();
        pending.retain(|&id| settings.runs(id));
        Self {
            settings,
            show,
            steps: Vec::new(),
            pending,
            with_findings: Vec::new(),
        }
    }

    /// For a step that most games do not have. It is still shown to a user who asks for it.
    pub fn leave_out(&mut self, id: StepId) {
        if !self.settings.required.contains(&id) {
            self.pending.retain(|&pending| pending != id);
        }
    }

    pub fn add(&mut self, id: StepId, mut step: Step) {
        if !self.pending.contains(&id) {
            return;
        }
        self.pending.retain(|&pending| pending != id);
        let is_strict = self.settings.strict;
        if step.status == Status::Warn && is_strict {
            step.status = Status::Fail;
        }
        if !id.can_fail(is_strict) {
            step = step.at_worst_a_warning();
        }
        if step.status == Status::Skip
            && let Some(why) = self.why_it_may_not_be_skipped(id, &step)
        {
            let finding = Finding::new(format!("{why}: {}", step.summary));
            step = Step::fail("step_skipped", vec![finding]);
        }
        if !step.findings.is_empty() {
            self.with_findings.push(id);
        }
        let step = step.named(id.name());
        (self.show)(&step);
        self.steps.push(step);
    }

    fn why_it_may_not_be_skipped(&self, id: StepId, step: &Step) -> Option<&'static str> {
        if self.settings.required.contains(&id) {
            Some("it is required, and could not run")
        } else if step.is_unfinished && self.settings.strict {
            Some("--strict needs it, and it could not finish")
        } else {
            None
        }
    }

    pub fn has_findings(&self, id: StepId) -> bool {
        self.with_findings.contains(&id)
    }

    /// Whether no step that is still to come will run.
    pub fn is_complete(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn skip_the_rest(&mut self) {
        for id in self.pending.clone() {
            self.add(id, Step::skip(EARLIER_FAILURE));
        }
    }
}
