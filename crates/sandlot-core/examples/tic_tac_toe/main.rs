//! Has the referee play tic-tac-toe between two random players, and prints the replay.

mod rules;

use rules::TicTacToe;
use sandlot_core::referee::Config;
use sandlot_core::referee::embedded::{EmbeddedGame, Seated};
use serde_json::json;

fn main() -> Result<(), String> {
    let config = Config::read(json!({"players": [{"name": "X"}, {"name": "O"}]}))?;
    let game = Seated::<TicTacToe>::new(config, &["random", "random"])?;
    for played in game.play(&[1], true) {
        let played = played.map_err(|fault| fault.to_string())?;
        print!("{}", played.files.ok_or("there is no replay")?.replay);
    }
    Ok(())
}
