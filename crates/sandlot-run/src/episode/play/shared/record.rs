//! Gives an episode that shared its programs the record and the files that it would have had alone.

use std::path::PathBuf;
use std::time::Duration;

use sandlot_base::error::Result;
use sandlot_base::mask::Mask;
use sandlot_core::Slot;
use sandlot_core::referee::report::DIAGNOSTICS_FILE;
use sandlot_core::referee::shared::Ended;
use sandlot_io::hashing;

use crate::episode::play::output::OutputReader;
use crate::episode::play::{Episode, config_file, judge, luck, read_diagnostics};
use crate::episode::{Control, Record, Scratch, names};

pub struct Recorder {
    pub(super) mask: Mask,
    /// The files that say how the players stand, which is that they still run.
    pub(super) statuses: [(&'static str, String); 2],
    /// It holds the output that belongs to no one episode.
    pub(super) shared: PathBuf,
    /// Where that will be, below the output folder.
    pub(super) shared_folder: String,
}

impl Recorder {
    /// `None` if its results are not valid.
    pub async fn record(
        &self,
        Episode { plan, number, seed }: Episode<'_>,
        ended: &Ended,
        time: Duration,
        control: &Control,
    ) -> Option<Record> {
        let files = &ended.files;
        let results = judge::check_results(plan, &files.results).ok()?;
        let mut record = Record {
            episode: number,
            seed,
            shared: true,
            seconds: time.as_micros() as f64 / 1e6,
            replay: plan
                .options
                .hands_over_replays
                .then(|| files.replay.clone()),
            ..Record::default()
        };
        record.read_results(&results, plan.seats.len());
        record.read_metric(&results, plan);
        read_diagnostics(&files.diagnostics, plan, &mut record);
        let replay = || Some(files.replay.clone().into_bytes());
        record.luck = luck::from_the_replay(plan, replay).await.or(record.luck);
        if !plan.source.profile.is_reproducible {
            record.replay_digest = Some(hashing::short_digest_of(files.replay.as_bytes()));
        }

        let output_reader = OutputReader::new(plan, number, control);
        let game_log = self.mask.text(&ended.game_log);
        game_log.lines().for_each(&*output_reader.game_reader(true));
        for (slot, (seat, log)) in plan.seats.iter().zip(&ended.player_logs).enumerate() {
            let is_bundled = seat.launch().is_some_and(|launch| launch.is_bundled);
            let reader = output_reader.player_reader(slot, is_bundled);
            self.mask.text(log).lines().for_each(&*reader);
        }
        record.own_fallbacks = output_reader.own_fallbacks();
        Some(record)
    }

    pub fn write_files(&self, episode: Episode, ended: &Ended, scratch: &Scratch) -> Result<()> {
        let Episode { plan, seed, .. } = episode;
        scratch.keep_private(names::CONFIG, &config_file(plan, seed)?.1)?;
        for (name, status) in &self.statuses {
            scratch.keep_private(name, &self.mask.text(status))?;
        }
        scratch.keep(names::RESULTS, &ended.files.results)?;
        scratch.keep(names::REPLAY, &ended.files.replay)?;
        scratch.keep(DIAGNOSTICS_FILE, &ended.files.diagnostics)?;
        scratch.keep_log(names::GAME_STDOUT, &self.mask.text(&ended.game_log))?;
        scratch.keep(names::GAME_STDERR, "")?;
        for (slot, log) in ended.player_logs.iter().enumerate().take(plan.seats.len()) {
            let log = self.pointer(slot) + &self.mask.text(log);
            scratch.keep(&names::player_log(slot), &log)?;
        }
        Ok(())
    }

    /// A line that leads to what a player has printed for no one episode, if it has.
    fn pointer(&self, slot: Slot) -> String {
        let (folder, log) = (&self.shared_folder, names::player_log(slot));
        match self.shared.join(&log).metadata() {
            Ok(file) if file.len() > 0 => format!(
                "[this process played several episodes; more of its output is in ../../{folder}/{log}]\n"
            ),
            _ => String::new(),
        }
    }
}
