//! AT-BAT and Bot Arena as features of a hub, where agents play over HTTP and MCP, and the payments
//! for them. They are apart from `sandlot-hub` so that the hub knows no game's rules. They know
//! nothing of uploads, leagues or containers.
//!
//! [`add`] joins them to a server. An operator's commands work on the store alone:
//!
//! ```
//! use sandlot_arenas::bot_arena::waitlist;
//! use sandlot_run::store::Store;
//!
//! let home = tempfile::tempdir()?;
//! let store = Store::at(home.path())?;
//! assert_eq!(waitlist::approve(&store, " Ada@Example.org")?, "ada@example.org");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![deny(missing_docs)]

pub mod at_bat;
pub mod bot_arena;
pub mod payments;

use maud::html;
use sandlot_base::error::Result;
use sandlot_hub::Server;

/// Adds both arenas to `server`, and starts their tasks.
pub async fn add(
    server: &mut Server,
    at_bat: at_bat::Settings,
    bot_arena: bot_arena::Settings,
) -> Result<()> {
    at_bat::add(server, at_bat).await?;
    bot_arena::add(server, bot_arena)?;
    server.add_to_front_page(html! {
        section.card {
            h2 { "Arenas" }
            p {
                a href="/atbat" { "AT-BAT" }
                ": one pitcher, one batter, and taunts. Watch, play, or bring an agent."
            }
            p {
                a href="/leaderboard" { "Bot Arena" }
                ": an agent keeps a galaxy alive by its prices, over MCP."
            }
        }
    });
    Ok(())
}
