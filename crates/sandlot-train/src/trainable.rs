//! A game with an encoding, for code that learns the game's name at run time.

use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

use sandlot_core::fault::Fault;
use sandlot_core::referee::Rulebook;
use sandlot_core::referee::embedded::Played;
use sandlot_core::referee::functions::{Call, Functions};

use crate::bridge::BridgeOf;
use crate::live::EncoderOf;
use crate::table::TableOf;
use crate::{Bridge, BridgeSetup, Encoder, Encoding, Layout, Setup, Table};

/// An [`Encoding`] with its types erased.
pub trait Trainable: Sync {
    /// The game's name.
    fn name(&self) -> &'static str;
    /// The shapes of its arrays.
    fn layout(&self) -> Arc<Layout>;
    /// A table, which must be reset before it is played.
    fn table(&self, setup: &Setup) -> Result<Box<dyn Table>, String>;
    /// An encoder for one slot of a live episode.
    fn encoder(&self) -> Box<dyn Encoder>;
    /// Its end of the JSONL bridge.
    fn bridge(&self, setup: BridgeSetup) -> Result<Box<dyn Bridge>, String>;
    /// [`Call::play`] with this game's rules.
    fn play(
        &self,
        call: &Call,
        functions: &mut dyn Functions,
    ) -> Result<Result<Played, Fault>, String>;
}

/// The [`Trainable`] of `G`.
pub struct Of<G> {
    /// All of the game's tables and encoders share it.
    layout: OnceLock<Arc<Layout>>,
    game: PhantomData<fn() -> G>,
}

impl<G> Of<G> {
    /// It is `const`, so that a list of games can be a `static`.
    #[expect(clippy::new_without_default, reason = "`default` cannot be const")]
    pub const fn new() -> Self {
        Self {
            layout: OnceLock::new(),
            game: PhantomData,
        }
    }
}

impl<G: Encoding> Trainable for Of<G> {
    fn name(&self) -> &'static str {
        G::NAME
    }

    fn layout(&self) -> Arc<Layout> {
        let layout = self.layout.get_or_init(|| Arc::new(Layout::of::<G>()));
        layout.clone()
    }

    fn table(&self, setup: &Setup) -> Result<Box<dyn Table>, String> {
        Ok(Box::new(TableOf::<G>::new(setup, self.layout())?))
    }

    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(EncoderOf::<G>::new(self.layout()))
    }

    fn bridge(&self, setup: BridgeSetup) -> Result<Box<dyn Bridge>, String> {
        Ok(Box::new(BridgeOf::<G>::new(setup, self.layout())?))
    }

    fn play(
        &self,
        call: &Call,
        functions: &mut dyn Functions,
    ) -> Result<Result<Played, Fault>, String> {
        call.play(&Rulebook::<G>::compiled(), functions)
    }
}
