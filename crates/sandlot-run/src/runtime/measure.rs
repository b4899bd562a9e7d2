//! What the machine itself did to an episode: its free disk, its memory, its processors and its pauses.
//!
//! A figure that the system does not give is taken as no sign of trouble.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(250);
/// A sleeping thread is woken much sooner than this on the busiest machine.
const SHORTEST_PAUSE: Duration = Duration::from_secs(3);

/// The bytes that we could still write in `folder`.
pub fn free_bytes(folder: &Path) -> Option<u64> {
    let disk = rustix::fs::statvfs(folder)
        .ok()
        .filter(|disk| disk.f_blocks > 0)?;
    let has_no_names_left = disk.f_files > 0 && disk.f_favail < 8;
    Some(if has_no_names_left {
        0
    } else {
        disk.f_bavail.saturating_mul(disk.f_frsize)
    })
}

/// How long the machine's processors have worked in all, or were kept from it by its host.
pub fn time_busy() -> Option<Duration> {
    const IDLE_COLUMNS: [usize; 2] = [3, 4];
    const COLUMNS: usize = 8;
    const TICK: Duration = Duration::from_millis(10);
    let counts = fs::read_to_string("/proc/stat").ok()?;
    let columns = counts.split_whitespace().skip(1).take(COLUMNS).enumerate();
    let busy = columns.filter(|(column, _)| !IDLE_COLUMNS.contains(column));
    let ticks: Option<f64> = busy.map(|(_, ticks)| ticks.parse::<f64>().ok()).sum();
    Duration::try_from_secs_f64(ticks? * TICK.as_secs_f64()).ok()
}

/// The bytes of memory that new programs could have.
pub fn free_memory() -> Option<u64> {
    let counts = fs::read_to_string("/proc/meminfo").ok()?;
    let (_, rest) = counts.split_once("MemAvailable:")?;
    let kib: u64 = rest.split_whitespace().next()?.parse().ok()?;
    Some(kib.saturating_mul(1024))
}

/// How many processes the kernel has killed for want of memory since it started.
pub fn memory_kills() -> u64 {
    let counts = fs::read_to_string("/proc/vmstat").unwrap_or_default();
    counts
        .lines()
        .find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
        .unwrap_or(0)
}

/// How long this process has stood still in all, since this was first called.
pub fn time_frozen() -> Duration {
    static LAST_TICK_AND_TOTAL: LazyLock<Mutex<(Instant, Duration)>> = LazyLock::new(|| {
        // It has a thread of its own, since a busy main thread is no pause.
        let ticker = std::thread::Builder::new().spawn(|| {
            loop {
                std::thread::sleep(TICK);
                time_frozen();
            }
        });
        drop(ticker);
        Mutex::new((Instant::now(), Duration::ZERO))
    });
    let mut state = LAST_TICK_AND_TOTAL
        .lock()
        .unwrap_or_else(PoisonError::into_inner);
    let (last_tick, total) = *state;
    let gap = last_tick.elapsed();
    *state = (
        Instant::now(),
        if gap >= SHORTEST_PAUSE {
            total + gap
        } else {
            total
        },
    );
    state.1
}

/// Which of the machine's processes belong to a program.
#[derive(Clone, Debug)]
pub(super) enum Members {
    Group(u32),
    /// Those of a container, less its first if that is our supervisor.
    Container {
        id: String,
        is_supervised: bool,
    },
}

/// The machine's processes at one moment.
pub struct Processes(Vec<Process>);

struct Process {
    id: u32,
    group: u32,
    started: u64,
    cgroups: String,
}

impl Processes {
    /// The processes of this machine, as they are now.
    pub fn list() -> Self {
        let read = |entry: fs::DirEntry| {
            let id = entry.file_name().to_str()?.parse().ok()?;
            let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
            // The program's name comes before these fields, and may hold anything.
            let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
            Some(Process {
                id,
                group: fields.get(2)?.parse().ok()?,
                started: fields.get(19)?.parse().ok()?,
                cgroups: fs::read_to_string(entry.path().join("cgroup")).unwrap_or_default(),
            })
        };
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let mut processes: Vec<_> = entries.filter_map(read).collect();
        processes.sort_by_key(|process| process.started);
        Self(processes)
    }

    fn of(&self, members: &Members) -> impl Iterator<Item = &Process> {
        let belongs = move |process: &&Process| match members {
            Members::Group(group) => process.group == *group,
            Members::Container { id, .. } => process.cgroups.contains(id),
        };
        let supervisors = matches!(
            members,
            Members::Container {
                is_supervised: true,
                ..
            }
        );
        self.0.iter().filter(belongs).skip(supervisors.into())
    }

    pub(super) fn hold_open(&self, members: &Members, file: &Path) -> bool {
        let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        let descriptors = self
            .of(members)
            .flat_map(|process| fs::read_dir(format!("/proc/{}/fd", process.id)));
        let wanted = identity(file);
        wanted.is_some()
            && descriptors
                .flatten()
                .flatten()
                .any(|open| identity(&open.path()) == wanted)
    }

    /// How much of its `age` a program was ready to run, and was given less than its `cores`.
    pub(super) fn time_starved(&self, members: &Members, age: Duration, cores: f64) -> Duration {
        let (mut ran, mut longest_wait) = (Duration::ZERO, Duration::ZERO);
        for (running, waiting) in self
            .of(members)
            .flat_map(|process| thread_times(process.id))
        {
            ran += running;
            longest_wait = longest_wait.max(waiting);
        }
        // A program whose threads keep each other waiting has had its share all the same.
        longest_wait.min(age.saturating_sub(ran.div_f64(cores.clamp(0.01, 1.0))))
    }
}

/// For each thread of a process, how long it has run and how long it has waited to.
fn thread_times(process: u32) -> impl Iterator<Item = (Duration, Duration)> {
    let threads = fs::read_dir(format!("/proc/{process}/task"))
        .into_iter()
        .flatten()
        .flatten();
    threads.filter_map(|thread| {
        let times = fs::read_to_string(thread.path().join("schedstat")).ok()?;
        let mut times = times
            .split(' ')
            .map(|time| time.parse().map(Duration::from_nanos));
        Some((times.next()?.ok()?, times.next()?.ok()?))
    })
}
