//! `review`.

use std::path::Path;

use clap::Args;
use sandlot_base::error::Result;
use sandlot_base::text::{self, printable};
use sandlot_bundled::REGISTRY;
use sandlot_core::review::{Mix, Review as Graded, Reviewed, Situation, SlotReview};
use sandlot_run::batch::StoredBatch;
use sandlot_run::contest::reviews::{self, BatchReview, PlayerReview};
use sandlot_run::episode::viewing::ReplayFile;
use serde::Serialize;

use super::{Exit, terminal};

const SITUATIONS_SHOWN: usize = 6;
const MOST_CHOICES: usize = 6;
const LIKELIEST_CHOICES: usize = 4;
/// A smaller share of a win would be shown as 0.0 points.
pub const VISIBLE: f64 = 0.0005;

const MORE: &str = "\
It needs a game that has been solved: bottom-of-the-ninth or at-bat.

Examples:
  sandlot review coworld-results/episode-0001
  sandlot review coworld-results";

#[derive(Args)]
#[command(after_help = MORE)]
pub struct Review {
    /// A replay, as a file, an episode's folder or a URL; or the output folder of a batch
    replay: String,
    /// Print every decision, or every situation, as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct OfOneEpisode<'a> {
    game: &'a str,
    players: Vec<String>,
    #[serde(flatten)]
    review: Graded,
}

impl Review {
    pub async fn run(self) -> Result<Exit> {
        let folder = Path::new(&self.replay);
        // The folder of a single episode is a batch too.
        if StoredBatch::is_in(folder) && !folder.join(sandlot_run::episode::names::REPLAY).exists()
        {
            let review = reviews::of_batch(&StoredBatch::open(folder)?, REGISTRY)?;
            self.show(&review, batch_in_words);
        } else {
            let replay = ReplayFile::read(&self.replay).await?.as_ours(REGISTRY);
            let replay = replay.map_err(|error| {
                error.hint("`review` needs the replay of bottom-of-the-ninth or at-bat")
            })?;
            let episode = OfOneEpisode {
                review: replay.review()?,
                game: &replay.stored.game,
                players: replay.players(),
            };
            self.show(&episode, episode_in_words);
        }
        Ok(Exit::Success)
    }

    fn show<T: Serialize>(&self, review: &T, in_words: fn(&T) -> String) {
        match self.json {
            true => terminal::json(review),
            false => terminal::data(&in_words(review)),
        }
    }
}

/// A share of a win, in points out of 100.
pub fn points(share: f64) -> String {
    format!("{:.1}", 100.0 * share)
}

fn signed(share: f64) -> String {
    let shown = if share.abs() < VISIBLE { 0.0 } else { share };
    format!("{:+.1}", 100.0 * shown)
}

/// Such as "take 34%, swing 66%". Of many choices, only the likeliest are named.
pub fn mix<'a>(shares: impl Iterator<Item = (&'a str, f64)>) -> String {
    let mut shares: Vec<_> = shares.filter(|&(_, share)| share >= 0.005).collect();
    if shares.len() > MOST_CHOICES {
        shares.sort_by(|one, other| other.1.total_cmp(&one.1));
        let rest = shares
            .drain(LIKELIEST_CHOICES..)
            .map(|(_, share)| share)
            .sum();
        shares.push(("others", rest));
    }
    let shown = |(choice, share): (&str, f64)| format!("{choice} {:.0}%", 100.0 * share);
    text::list(shares.into_iter().map(shown))
}

/// A mix, or the name alone of a choice that is always made.
pub fn advice(better: &Mix) -> String {
    match better.shares().collect::<Vec<_>>()[..] {
        [(choice, _)] => choice.to_owned(),
        _ => mix(better.shares()),
    }
}

/// Two lines that set what a player does beside what the equilibrium does.
pub fn mixes(own: &str, equilibrium: &str) -> String {
    format!("      it plays     {own}\n      equilibrium  {equilibrium}\n")
}

fn episode_in_words(episode: &OfOneEpisode) -> String {
    let slots = &episode.review.slots;
    let name = |slot: usize| {
        let player = episode.players.get(slot).map_or("", String::as_str);
        printable(&text::shorten(player, 40)).into_owned()
    };
    let header = [
        "slot",
        "player",
        "start",
        "its mistakes",
        "the other's",
        "luck",
        "guessing",
        "result",
    ];
    let mut rows = vec![header.map(str::to_owned).to_vec()];
    let mut worst = String::new();
    for (slot, own) in slots.iter().enumerate() {
        rows.push(vec![
            slot.to_string(),
            name(slot),
            points(own.expected),
            signed(-own.lost),
            signed(slots[1 - slot].lost),
            signed(own.luck),
            signed(own.guessing),
            points(own.points),
        ]);
        worst += &worst_in_words(&format!("slot {slot} ({})", name(slot)), own);
    }
    format!(
        "{}: {}\n\n{}{worst}\n\
         Figures are points out of 100: the chance of winning, if both play the equilibrium from there.\n",
        episode.game,
        text::count(episode.review.decisions.len(), "decision"),
        terminal::table(&rows, &[2, 3, 4, 5, 6, 7]),
    )
}

fn worst_in_words(who: &str, own: &SlotReview) -> String {
    if own.worst.is_empty() {
        return format!("\nNo decision of {who} cost anything against the equilibrium.\n");
    }
    let line = |Reviewed {
                    cost,
                    grade,
                    fallback,
                    ..
                }: &Reviewed| {
        format!(
            "{:>7.2}  {}{} at {} ({})\n         better: {}\n",
            100.0 * cost,
            grade.played().verb,
            if *fallback { " by fallback" } else { "" },
            grade.situation,
            grade.moment,
            advice(&grade.better()),
        )
    };
    let lines: String = own.worst.iter().map(line).collect();
    format!("\nThe worst decisions of {who}\n{lines}")
}

fn batch_in_words(review: &BatchReview) -> String {
    let mut words = format!(
        "{}: {}",
        review.game,
        text::count(review.episodes, "episode")
    );
    if review.left_out > 0 {
        words += &format!(", and {} more with no result or no files", review.left_out);
    }
    let players: String = review.players.iter().map(player_in_words).collect();
    format!(
        "{words}\n{players}\nA point is one game in a hundred. A cost is against the equilibrium. \
         Where that mixes, a wrong mix\ncosts more against an opponent who has noticed it.\n"
    )
}

fn player_in_words(review: &PlayerReview) -> String {
    let mut words = format!(
        "\n{} lost {} points a game to its decisions, and had {} of luck\n",
        printable(&text::shorten(&review.player, 60)),
        points(review.lost),
        signed(review.luck),
    );
    let visible = review.situations.iter().filter(|it| it.weight() >= VISIBLE);
    for situation in visible.take(SITUATIONS_SHOWN) {
        let of = |shares: &Mix| mix(shares.shares());
        words += &format!("  {}: {}\n", place(situation), finding(situation));
        words += &mixes(&of(&situation.mix), &of(&situation.equilibrium));
    }
    words
}

/// Such as "batting at a 1-2 count".
pub fn place(situation: &Situation) -> String {
    format!("{} at {}", situation.role, situation.situation)
}

/// Such as "swings too seldom, 0.4 points a game, or 3.1 if answered with fastball centre".
pub fn finding(situation: &Situation) -> String {
    let habit = situation.habit.as_ref();
    let habit = habit.map_or(String::new(), |habit| format!("{habit}, "));
    let exposure = situation.exposure.zip(situation.reply);
    let exposure = exposure.map_or(String::new(), |(taken, reply)| {
        format!(", or {} if answered with {}", points(taken), reply.name)
    });
    format!("{habit}{} points a game{exposure}", points(situation.cost))
}
