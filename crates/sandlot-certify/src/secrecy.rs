//! `public-safe`: no key and no token gets out, and only a slot's own token gets in.

use sandlot_base::text;
use sandlot_run::episode::names;
use sandlot_run::episode::play::tokens::{LEAVE_TOKENS_OUT, token_in};
use sandlot_run::plan::Runtime;

use crate::Certifier;
use crate::purpose::Purpose;
use crate::step::{Finding, Step};
use crate::trials::NotRun;

const EXPOSED: &str = "secret_exposed";

/// What has been looked at, and what was found there.
struct Search {
    places: Vec<String>,
    findings: Vec<Finding>,
}

impl Certifier<'_> {
    pub(super) async fn public_safe(&self) -> Result<Step, NotRun> {
        let findings = self
            .statics
            .findings(|problems| self.statics.keys(problems));
        let mut search = Search {
            places: vec!["the manifest".to_owned()],
            findings,
        };
        self.search_images(&mut search).await?;
        let (episode, guard) = tokio::join!(self.search_an_episode(&mut search), self.try_tokens());
        let Search {
            places,
            mut findings,
        } = search;
        findings.extend(guard.iter().flatten().flatten().cloned());
        if !findings.is_empty() {
            return Ok(Step::fail(EXPOSED, findings));
        }
        episode?;
        let mut summary = format!("no key or token in {}", text::list(places));
        if guard?.is_some() {
            summary += "; a slot opens only to its own token";
        }
        if self.trials.engine().is_none() {
            summary += "; no image was looked at on this runtime";
        }
        Ok(Step::pass(summary))
    }

    async fn search_images(&self, search: &mut Search) -> Result<(), NotRun> {
        let Some(engine) = self.trials.engine() else {
            return Ok(());
        };
        search.places.push(text::count(self.images.len(), "image"));
        let fix = "revoke the key, and rebuild without it: a later layer does not remove it";
        for image in self.images {
            for place in engine.keys_in(image, &Default::default()).await? {
                search.findings.push(Finding::new(format!(
                    "the image {}: {place}; {fix}",
                    image.name
                )));
            }
        }
        Ok(())
    }

    async fn search_an_episode(&self, search: &mut Search) -> Result<(), NotRun> {
        let trial = self.second_episode().await?;
        let tokens = trial.tokens();
        for (place, content) in [
            (names::RESULTS, trial.file(names::RESULTS)),
            ("the replay", trial.replay()),
            ("the spectator feed", trial.seen.feed.clone()),
        ] {
            let Some(content) = content else { continue };
            search.places.push(place.to_owned());
            let found = token_in(&content, &tokens, None);
            let found = found
                .map(|slot| format!("{place} holds the token of slot {slot}; {LEAVE_TOKENS_OUT}"));
            search.findings.extend(found.map(Finding::new));
        }
        Ok(())
    }

    /// `None` if no player connects to this game.
    async fn try_tokens(&self) -> Result<Option<Vec<Finding>>, NotRun> {
        if self.trials.source().manifest.is_game_hosted()
            || self.trials.plan.runtime == Runtime::Embedded
        {
            return Ok(None);
        } else if !self.profile().is_prompt && !self.smoke_passed().await {
            return Err(NotRun::CutOff);
        }
        let trial = self
            .trials
            .play(self.trials.spec(Purpose::Tokens), &self.extras)
            .await?;
        let failure = self
            .trials
            .failure(&trial, "tokens")
            .map(|found| found.of("when wrong tokens were tried"));
        Ok(Some(
            trial
                .seen
                .token_flaws
                .iter()
                .map(Finding::new)
                .chain(failure)
                .collect(),
        ))
    }
}
