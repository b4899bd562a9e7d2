//! The links to one game's rules, each lent to one episode at a time.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sandlot_base::{json, text};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::fault::Broken;

/// One running copy of the rules.
pub trait Link: Send {
    /// Sends a request, and gives the reply. After an error the link is not used again.
    fn exchange(&mut self, request: &str) -> Result<String, Broken>;
}

/// Starts a further copy of the rules.
pub type Open = Box<dyn Fn() -> Result<Box<dyn Link>, Broken> + Send + Sync>;

pub struct Pool {
    open: Open,
    idle: Mutex<Vec<Box<dyn Link>>>,
}

/// A link that goes back to its pool when it is dropped.
pub struct Lease {
    /// `None` once it has failed.
    link: Option<Box<dyn Link>>,
    pool: Arc<Pool>,
}

impl Pool {
    pub fn new(open: Open) -> Arc<Self> {
        let idle = Mutex::default();
        Arc::new(Self { open, idle })
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Box<dyn Link>>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn lease(self: &Arc<Self>) -> Result<Lease, Broken> {
        let idle = self.idle().pop();
        Ok(Lease {
            link: Some(idle.map_or_else(&self.open, Ok)?),
            pool: self.clone(),
        })
    }
}

impl Lease {
    pub fn call<T: DeserializeOwned>(&mut self, request: &str) -> Result<T, Broken> {
        let mut link = self
            .link
            .take()
            .ok_or_else(|| "the rules have gone".to_owned())?;
        let line = link.exchange(request)?;
        let line = line.trim_start_matches('\u{feff}').trim();
        let reply = read(line, request);
        // After a line that is no reply, the true one may still come, and be taken for the next.
        if reply.is_ok() || serde_json::from_str::<Broken>(line).is_ok() {
            self.link = Some(link);
        }
        reply
    }
}

fn read<T: DeserializeOwned>(line: &str, request: &str) -> Result<T, Broken> {
    if line.contains("\"fault\"")
        && let Ok(broken) = serde_json::from_str(line)
    {
        return Err(broken);
    }
    serde_json::from_str(line).or_else(|_| {
        let mut reply: Value = serde_json::from_str(line).map_err(|why| {
            format!(
                "a reply is not JSON ({why}); all other output belongs on standard error: {}",
                text::one_line(line, 100)
            )
        })?;
        json::whole_floats_to_integers(&mut reply);
        let request = text::shorten(request, 60);
        Ok(json::typed(&reply).map_err(|why| format!("the reply to {request} is wrong: {why}"))?)
    })
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.pool.idle().extend(self.link.take());
    }
}
