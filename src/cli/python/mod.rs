//! `python`: what `sandlot.run`, `compare` and `certify` start. Only an executable can be copied
//! into containers, take signals and adopt orphans, so the package leaves all running to this.

mod link;
mod messages;
mod notebook;
mod tasks;

use link::Link;
use messages::Message;
use sandlot_base::error::Result;

use super::{Exit, signals};

pub async fn run() -> Result<Exit> {
    let (installation, stop) = (super::installation()?, signals::stop_token()?);
    let done = match Link::open(installation.binary.clone(), stop.clone()) {
        Ok((link, request)) => tasks::perform(&installation, request, link, stop.clone()).await,
        Err(error) => Err(error),
    };
    if stop.is_cancelled() {
        return Ok(Exit::Interrupted);
    }
    link::send(&done.map_or_else(Message::from, Message::Done));
    Ok(Exit::Success)
}
