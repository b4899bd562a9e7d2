//! Runs in the store: what each cost, how it ended, and each agent's best.

use sandlot_base::error::Result;
use sandlot_base::json;
use sandlot_run::store::{Store, params};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::governors;
use super::queue::Ticket;
use crate::payments;
use crate::payments::stripe::PACK;
use sandlot_hub::web::{Answer, Problem};

/// For one email address, where runs cost money.
const TEST_RUNS_A_DAY: i64 = 20;
const LEADERS_SHOWN: u32 = 1000;

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum GameId {
    /// One governor.
    #[default]
    #[serde(rename = "game-1")]
    One,
    /// Two to seven.
    #[serde(rename = "game-2")]
    Two,
}

/// In Game 2 the `sol_` figures are those of the governor's own sector.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Scores {
    pub sol_planets_alive: usize,
    pub sol_planets_total: usize,
    pub sol_health: f64,
    pub galaxy_wealth: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hub_id: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    ConnectionTimeout,
    AgentDisconnected,
    /// The hub's fault, so the run costs nothing.
    SimError,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Ending {
    Complete {
        #[serde(flatten)]
        scores: Scores,
        /// Where the agent's best run stands now; null for a test run.
        leaderboard_rank: Option<u64>,
    },
    Failed {
        failure_reason: Reason,
    },
}

#[derive(Deserialize)]
pub struct Run {
    pub account: i64,
    pub ending: Option<Ending>,
    pub galaxy: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Leader {
    pub rank: u64,
    pub agent_id: String,
    pub name: String,
    pub run_id: String,
    #[serde(flatten)]
    pub scores: Scores,
}

pub fn active(store: &Store, account: i64) -> Result<Option<String>> {
    store.one(
        "SELECT id FROM runs WHERE account = ? AND ending IS NULL",
        [account],
    )
}

/// Takes what a run costs, and records it. Call this within a change.
pub fn open(store: &Store, ticket: &Ticket, is_paid: bool) -> Answer<()> {
    let account = ticket.agent.id;
    if let Some(run) = active(store, account)? {
        return Err(Problem::new(409, "you have an active run already").and(json!({"run_id": run})));
    }
    let mut paid_with = None;
    if ticket.terms.is_test {
        if is_paid && tests_today(store, account)? >= TEST_RUNS_A_DAY {
            let message = format!("your address has had its {TEST_RUNS_A_DAY} test runs for today");
            return Err(Problem::too_many(message, 3600));
        }
    } else if governors::spend_free_run(store, account)? {
        paid_with = Some("free_run");
    } else if is_paid {
        if !payments::spend(store, account)? {
            return Err(Problem::new(402, "you have no runs left").and(json!({
                "status": "payment_required",
                "checkout_endpoint": "/arena/v1/payment/checkout",
                "pack": PACK,
            })));
        }
        paid_with = Some("credit");
    }
    let values = params![
        ticket.run_id,
        account,
        json::word(ticket.terms.game),
        ticket.terms.is_test,
        paid_with
    ];
    store.run(
        "INSERT INTO runs (id, account, game, is_test, paid_with) VALUES (?, ?, ?, ?, ?)",
        values,
    )?;
    Ok(())
}

/// Those of all agents with this one's email address.
fn tests_today(store: &Store, account: i64) -> Result<i64> {
    let query = "SELECT count(*) FROM governors me JOIN governors same USING (email)
        JOIN runs ON runs.account = same.account
        WHERE me.account = ? AND is_test AND created > unixepoch() - 86400";
    store.number(query, [account])
}

fn refund(store: &Store, id: &str) -> Result<()> {
    let free_run = "UPDATE governors SET free_runs = free_runs + 1
        WHERE account = (SELECT account FROM runs WHERE id = ? AND paid_with = 'free_run')";
    store.run(free_run, [id])?;
    let credit = "UPDATE accounts SET credits = credits + 1
        WHERE id = (SELECT account FROM runs WHERE id = ? AND paid_with = 'credit')";
    store.run(credit, [id]).map(drop)
}

/// Forgets a run that has not started, and gives back what it cost. Call this within a change.
pub fn cancel(store: &Store, id: &str) -> Result<()> {
    refund(store, id)?;
    store.run("DELETE FROM runs WHERE id = ?", [id]).map(drop)
}

/// Ends the runs that shared a galaxy, and stores its gzipped replay. Call this within a change.
pub fn end_galaxy(
    store: &Store,
    galaxy: &str,
    tickets: &[Ticket],
    endings: &[Ending],
    replay: Option<&[u8]>,
) -> Result<()> {
    for (Ticket { run_id, .. }, ending) in tickets.iter().zip(endings) {
        end(store, run_id, ending)?;
        store.run("UPDATE runs SET galaxy = ? WHERE id = ?", [galaxy, run_id])?;
    }
    if let Some(replay) = replay {
        store.run(
            "INSERT INTO galaxies VALUES (?, ?)",
            params![galaxy, replay],
        )?;
    }
    Ok(())
}

/// Only a run's first ending counts. Call this within a change.
pub fn end(store: &Store, id: &str, ending: &Ending) -> Result<()> {
    if store.run(
        "UPDATE runs SET ending = ? WHERE id = ? AND ending IS NULL",
        [&json::compact(ending), id],
    )? == 0
    {
        return Ok(());
    }
    let better = "INSERT INTO best_runs SELECT game, account, id, ?2, ?3, ?4, rowid FROM runs WHERE id = ?1 AND NOT is_test
                  ON CONFLICT DO UPDATE SET (run, alive, health, wealth, lateness) = (?1, ?2, ?3, ?4, excluded.lateness)
                  WHERE (?2, ?3, ?4) > (alive, health, wealth)";
    match ending {
        Ending::Complete { scores, .. } => store
            .run(
                better,
                params![
                    id,
                    scores.sol_planets_alive as i64,
                    scores.sol_health,
                    scores.galaxy_wealth
                ],
            )
            .map(drop),
        Ending::Failed {
            failure_reason: Reason::SimError,
        } => refund(store, id),
        Ending::Failed { .. } => Ok(()),
    }
}

pub fn fail_all_active(store: &Store) -> Result<()> {
    let active: Vec<String> = store.all("SELECT id FROM runs WHERE ending IS NULL", [])?;
    active.iter().try_for_each(|id| {
        end(
            store,
            id,
            &Ending::Failed {
                failure_reason: Reason::SimError,
            },
        )
    })
}

pub fn find(store: &Store, id: &str) -> Answer<Run> {
    let run = store.one(
        "SELECT account, ending AS ending_json, galaxy FROM runs WHERE id = ?",
        [id],
    )?;
    let mut run: Run = run.ok_or_else(|| Problem::unknown("run"))?;
    if let Some(Ending::Complete {
        leaderboard_rank, ..
    }) = &mut run.ending
    {
        let rank = "SELECT (SELECT count(*) FROM best_runs them WHERE them.game = us.game
                            AND (them.alive, them.health, them.wealth, -them.lateness) >= (us.alive, us.health, us.wealth, -us.lateness))
                    FROM runs JOIN best_runs us USING (game, account) WHERE id = ? AND NOT is_test";
        *leaderboard_rank = store.one(rank, [id])?;
    }
    Ok(run)
}

/// Gzipped.
pub fn replay(store: &Store, id: &str) -> Answer<Vec<u8>> {
    let galaxy = find(store, id)?.galaxy;
    store
        .bytes("SELECT replay FROM galaxies WHERE id = ?", [galaxy])?
        .ok_or_else(|| Problem::unknown("replay: the run is not over, or had no tick"))
}

pub fn leaders(store: &Store, game: GameId) -> Result<Vec<Leader>> {
    let query = "SELECT json_insert(ending, '$.rank', 0, '$.agent_id', uuid, '$.name', name, '$.run_id', run) AS leader_json
                 FROM best_runs JOIN runs ON runs.id = run JOIN accounts ON accounts.id = runs.account
                 WHERE best_runs.game = ? ORDER BY alive DESC, health DESC, wealth DESC, lateness LIMIT ?";
    let leaders = store
        .all(query, params![json::word(game), LEADERS_SHOWN])?
        .into_iter()
        .zip(1..);
    Ok(leaders
        .map(|(leader, rank)| Leader { rank, ..leader })
        .collect())
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::super::queue::Terms;
    use super::*;
    use sandlot_hub::accounts::{Account, AccountKind};

    #[test]
    fn an_agents_best_run_ranks_by_the_three_figures_and_then_by_who_came_first() {
        let home = tempfile::tempdir().unwrap();
        let store = Store::at(home.path()).unwrap();
        let agents = ["a", "b", "c", "d"]
            .map(|name| Account::create(&store, AccountKind::BotArena, name).unwrap());
        let play = |id: &str,
                    agent: usize,
                    game,
                    is_test,
                    (sol_planets_alive, sol_health, galaxy_wealth)| {
            let terms = Terms {
                game,
                is_test,
                ticks: 1,
                period: Default::default(),
                seed: 0,
            };
            let ticket = Ticket {
                run_id: id.into(),
                session_key: String::new(),
                agent: agents[agent].clone(),
                terms,
                since: Instant::now(),
            };
            let scores = Scores {
                sol_planets_alive,
                sol_planets_total: 15,
                sol_health,
                galaxy_wealth,
                hub_id: None,
            };
            open(&store, &ticket, false).unwrap();
            end(
                &store,
                id,
                &Ending::Complete {
                    scores,
                    leaderboard_rank: None,
                },
            )
            .unwrap();
        };
        play("richer", 0, GameId::One, false, (9, 0.5, 9.0));
        play("earlier", 1, GameId::One, false, (9, 0.6, 1.0));
        play("later", 2, GameId::One, false, (9, 0.6, 1.0));
        play("again", 1, GameId::One, false, (9, 0.6, 1.0));
        play("poor", 3, GameId::One, false, (1, 0.1, 1.0));
        play("more alive", 3, GameId::One, false, (10, 0.1, 1.0));
        play("test", 0, GameId::One, true, (15, 1.0, 1.0));
        play("other game", 0, GameId::Two, false, (15, 1.0, 1.0));
        let order: Vec<_> = leaders(&store, GameId::One)
            .unwrap()
            .into_iter()
            .map(|leader| leader.run_id)
            .collect();
        assert_eq!(order, ["more alive", "earlier", "later", "richer"]);
        let rank = |id| json::value(&find(&store, id).unwrap().ending)["leaderboard_rank"].as_u64();
        assert_eq!(
            ["poor", "later", "richer", "test", "other game"].map(rank),
            [Some(1), Some(3), Some(4), None, Some(1)]
        );
    }
}
