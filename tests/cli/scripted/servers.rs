//! The scripted game in replay mode, and a commissioner.

use serde_json::Value;

use crate::web::{self, Message, next_text};
use crate::{Flaws, hang, path_in};

pub fn replay(flaws: Flaws) {
    let replay = std::fs::read(path_in("COGAME_LOAD_REPLAY_URI")).unwrap();
    if flaws.has("replay-mode-crashes") {
        std::process::exit(9);
    }
    web::serve(&web::address(), move |request| match &*request.path {
        "/replay" if flaws.has("replay-mode-sends-nothing") => drop(request.upgrade().close(None)),
        "/replay" if !flaws.has("no-replay-mode") => {
            let mut socket = request.upgrade();
            socket.send(Message::binary(replay.clone())).unwrap();
            next_text(&mut socket);
        }
        "/client/replay" if flaws.has("no-replay-page") => request.reply(404),
        "/client/replay" if flaws.has("replay-page-redirects") => request.reply(302),
        "/healthz" | "/client/replay" => request.reply(200),
        _ => request.reply(404),
    });
    hang()
}

pub fn commissioner(reply: String) {
    web::serve(&web::address(), move |request| {
        if request.path != "/round" {
            return request.reply(200);
        }
        let mut socket = request.upgrade();
        let asked: Value = serde_json::from_str(&next_text(&mut socket).unwrap()).unwrap();
        assert_eq!(
            asked["active_memberships"][1]["league_id"],
            asked["league"]["id"]
        );
        socket.send(Message::text(reply.clone())).unwrap();
        next_text(&mut socket);
    });
    hang()
}
