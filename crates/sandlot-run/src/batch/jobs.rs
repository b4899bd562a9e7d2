//! How many episodes to play at once.

use crate::plan::{Launch, Occupant, Plan, Runtime};
use crate::runtime::{Program, measure};

/// An engine has addresses for about 30 networks, and each job takes one.
const MOST_NETWORKS: usize = 16;
const USUAL_PODS: usize = 4;
/// What a process is taken to need.
const USUAL_MEMORY: u64 = 256 << 20;

/// How many episodes the machine can play at once without healthy players missing deadlines.
pub fn capacity(plan: &Plan) -> usize {
    if plan.runtime == Runtime::Kubernetes {
        // Its scheduler sees to that.
        return usize::MAX;
    }
    let Some(engine) = &plan.engine else {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        // As in containers, three programs that take turns share about one core.
        return (cores * 3 / plan.launches().count().max(3)).max(1);
    };
    let (mut cores, mut memory) = (0.0, 0u64);
    for launch in plan.launches() {
        if let Program::Container { limits, .. } = &launch.program {
            cores += limits.expected_cores;
            memory = memory.saturating_add(limits.expected_memory);
        }
    }
    let by_cores = (engine.cores as f64 / f64::max(cores, 1.0) + 0.01) as usize;
    by_cores
        .min((engine.memory / memory.max(1)) as usize)
        .max(1)
}

/// Whether it needs a fixed port, or a person's attention.
pub fn needs_the_machine_alone(plan: &Plan) -> bool {
    let has_fixed_port = plan
        .launches()
        .any(|launch| match launch.program.is_container() {
            true => launch
                .extra_ports
                .iter()
                .any(|port| port.loopback != Some(0)),
            false => launch.startup.is_some() || !launch.extra_ports.is_empty(),
        });
    has_fixed_port
        || plan
            .seats
            .iter()
            .any(|seat| matches!(seat.occupant, Occupant::External))
}

/// How many episodes to play at once when the user does not say.
pub fn default(plan: &Plan) -> usize {
    match plan.engine {
        _ if plan.runtime == Runtime::Kubernetes => USUAL_PODS,
        _ if needs_the_machine_alone(plan) => 1,
        Some(_) => capacity(plan).min(MOST_NETWORKS),
        None => capacity(plan),
    }
}

/// How far the default may be raised, if episodes turn out to leave the processors idle.
pub fn most(plan: &Plan) -> usize {
    let limits = |launch: &Launch| match &launch.program {
        Program::Container { limits, .. } => Some(*limits),
        Program::Host { .. } => None,
    };
    // Our referee never sleeps, so there the wait is for a player's service. That, like a GPU, has
    // a limit that we cannot see.
    let waits_for_something_else = plan.source.profile.has_our_referee()
        || plan.relay().is_some()
        || plan.has_secrets()
        || plan.launches().filter_map(limits).any(|limits| limits.gpu);
    let is_measurable = match &plan.engine {
        Some(engine) => engine.is_this_host(),
        None => plan.runtime == Runtime::Process,
    };
    if waits_for_something_else || !is_measurable || needs_the_machine_alone(plan) {
        return default(plan);
    }
    let memory_of = |launch| limits(launch).map_or(USUAL_MEMORY, |it| it.expected_memory);
    let memory = plan.launches().map(memory_of).fold(1, u64::saturating_add);
    let by_memory = measure::free_memory().unwrap_or(0) / memory;
    (by_memory.min(MOST_NETWORKS as u64) as usize).max(default(plan))
}
