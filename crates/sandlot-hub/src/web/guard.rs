//! What every request passes: a rate limit, a check of its origin, and the log.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::{FromRequestParts, MatchedPath, Request, State};
use axum::http::header::{ACCEPT, HOST, ORIGIN, X_CONTENT_TYPE_OPTIONS};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::json;
use tokio::time::Instant;

use super::{Answer, Described, Dialect, Problem, bearer};
use crate::{Feature, Hub, Settings, lock};

/// A client may save up this much of its rate.
const BURST: Duration = Duration::from_secs(10);

/// Anyone may sign up, and each time leaves a record, so that has a far lower rate.
const SIGN_UP_COST: Duration = Duration::from_secs(10);
const SIGN_UPS_AT_ONCE: u32 = 5000;

/// Who shares one rate.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Client {
    Anonymous(IpAddr),
    /// It has a token that has not been seen to work. These are apart from the anonymous, so that
    /// their flood does not shut out a user at the same address.
    Unproven(IpAddr),
    /// By the hash of its token.
    Known(u64),
}

/// For each client, the time up to which it has spent its rate.
struct Meter {
    cost: Duration,
    burst: Duration,
    spent: HashMap<Client, Instant>,
    tidy_at: usize,
}

impl Meter {
    fn new(cost: Duration, burst: Duration) -> Mutex<Self> {
        Mutex::new(Self {
            cost,
            burst,
            spent: HashMap::new(),
            tidy_at: 0,
        })
    }

    fn admits(&mut self, client: Client) -> bool {
        let now = Instant::now();
        if self.spent.len() >= self.tidy_at {
            self.spent.retain(|_, until| *until > now);
            self.tidy_at = 2 * self.spent.len() + 10_000;
        }
        let until = self.spent.entry(client).or_insert(now);
        let after = (*until).max(now) + self.cost;
        let is_within = after <= now + self.burst;
        *until = if is_within { after } else { *until };
        is_within
    }
}

/// The rate limits of all clients.
pub struct Guard {
    requests: Mutex<Meter>,
    sign_ups: Mutex<Meter>,
}

impl Guard {
    pub(crate) fn new(settings: &Settings) -> Self {
        let cost = Duration::from_secs(1)
            .checked_div(settings.rate_limit)
            .unwrap_or_default();
        Self {
            requests: Meter::new(cost, BURST),
            sign_ups: Meter::new(SIGN_UP_COST, SIGN_UP_COST * SIGN_UPS_AT_ONCE),
        }
    }

    /// From now on this token has a rate of its own.
    pub fn vouch_for(&self, token: &str) {
        lock(&self.requests)
            .spent
            .entry(known(token))
            .or_insert_with(Instant::now);
    }

    fn admit(&self, address: IpAddr, headers: &HeaderMap) -> Answer<()> {
        let (token, mut meter) = (bearer(headers).map(known), lock(&self.requests));
        let client = match token {
            Some(token) if meter.spent.contains_key(&token) => token,
            Some(_) => Client::Unproven(address),
            None => Client::Anonymous(address),
        };
        meter.admits(client).then_some(()).ok_or_else(|| {
            // `coworld` tries again only when it is told that nothing was done.
            let outcome = axum::http::HeaderName::from_static("x-ratelimit-outcome");
            Problem::too_many("too many requests; slow down", 1).header(outcome, "rejected")
        })
    }
}

/// Charges a request to its address's rate of sign-ups.
pub struct SignUp;

impl Described for SignUp {}

impl<S: Send + Sync> FromRequestParts<Feature<S>> for SignUp {
    type Rejection = Problem;

    async fn from_request_parts(
        parts: &mut Parts,
        Feature { hub, .. }: &Feature<S>,
    ) -> Answer<Self> {
        let admitted = parts
            .extensions
            .get()
            .is_some_and(|&address| lock(&hub.guard.sign_ups).admits(Client::Anonymous(address)));
        admitted.then_some(Self).ok_or_else(|| {
            Problem::too_many(
                "too many sign-ups from your address",
                SIGN_UP_COST.as_secs(),
            )
        })
    }
}

fn known(token: &str) -> Client {
    Client::Known(sandlot_base::seed::derived(&[token.as_bytes()]))
}

/// One household has a whole /64.
pub fn household(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) if !address.is_loopback() => {
            Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into()
        }
        address => address,
    }
}

fn address_of(hub: &Hub, request: &Request) -> IpAddr {
    let forwarded = || {
        let list = request
            .headers()
            .get_all("x-forwarded-for")
            .iter()
            .next_back()?
            .to_str()
            .ok()?;
        list.rsplit(',')
            .next()?
            .trim()
            .parse()
            .ok()
            .filter(|_| hub.settings.is_behind_a_proxy)
    };
    household(
        forwarded()
            .or(request.extensions().get().copied())
            .unwrap_or(Ipv6Addr::UNSPECIFIED.into()),
    )
}

/// Another site's page must not make a visitor's browser act here.
fn check_origin(hub: &Hub, headers: &HeaderMap) -> Answer<()> {
    let Some(origin) = headers
        .get(ORIGIN)
        .map(|origin| origin.to_str().unwrap_or_default())
    else {
        return Ok(());
    };
    let is_public = hub
        .settings
        .public_url
        .as_ref()
        .is_some_and(|url| url.origin().ascii_serialization() == origin);
    let is_same = origin
        .split_once("://")
        .zip(headers.get(HOST))
        .is_some_and(|((_, own), host)| own == host);
    (is_public || is_same)
        .then_some(())
        .ok_or_else(|| Problem::new(403, "requests from other sites' pages are refused"))
}

pub async fn guard(
    State((hub, coded_prefixes)): State<(Hub, Arc<[String]>)>,
    mut request: Request,
    next: Next,
) -> Response {
    let (began, address, method) = (
        Instant::now(),
        address_of(&hub, &request),
        request.method().clone(),
    );
    // Only the route is logged, since a path may be an upload's secret address.
    let route = request
        .extensions()
        .get::<MatchedPath>()
        .map(|path| path.as_str().to_owned());
    let wants_a_page = request
        .headers()
        .get(ACCEPT)
        .is_some_and(|kinds| kinds.as_bytes().starts_with(b"text/html"));
    let dialect = Dialect::of(request.uri().path(), &coded_prefixes);
    let is_a_probe = route.as_deref() == Some("/healthz");
    if !is_a_probe && let Err(problem) = hub.guard.admit(address, request.headers()) {
        // Unlogged, or a flood would fill the disk.
        return dialect.render(problem.into_response(), false).await;
    }
    request.extensions_mut().insert(address);
    // A viewer has no origin of its own, and the key in such an address is all that it needs.
    let is_for_viewers = route.as_ref().is_some_and(|route| {
        ["/files/", "/viewers/"]
            .iter()
            .any(|it| route.starts_with(it))
    });
    let origin = if is_for_viewers {
        Ok(())
    } else {
        check_origin(&hub, request.headers())
    };
    let response = match origin {
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    let mut response = dialect.render(response, wants_a_page).await;
    response
        .headers_mut()
        .insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    if !is_a_probe {
        let mut line = json!({
            "client": address, "method": method.as_str(), "route": route,
            "status": response.status().as_u16(), "ms": began.elapsed().as_micros() as f64 / 1e3,
        });
        response
            .extensions()
            .get::<Problem>()
            .and_then(Problem::cause)
            .inspect(|&cause| line["error"] = cause.into());
        hub.log("request", line);
    }
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_client_gets_its_burst_and_then_its_rate_whatever_others_do() {
        let meter = Meter::new(Duration::from_millis(100), BURST);
        let admitted = |client| {
            (0..1000)
                .filter(|_| lock(&meter).admits(Client::Known(client)))
                .count()
        };
        assert_eq!([admitted(1), admitted(1), admitted(2)], [100, 0, 100]);
        tokio::time::advance(Duration::from_secs(2)).await;
        assert_eq!(admitted(1), 20);
    }

    #[tokio::test(start_paused = true)]
    async fn an_address_signs_up_five_thousand_at_once_and_then_one_every_ten_seconds() {
        let meter = Meter::new(SIGN_UP_COST, SIGN_UP_COST * SIGN_UPS_AT_ONCE);
        let admitted = || {
            (0..5001)
                .filter(|_| lock(&meter).admits(Client::Known(1)))
                .count()
        };
        assert_eq!(admitted(), 5000);
        tokio::time::advance(Duration::from_secs(10)).await;
        assert_eq!(admitted(), 1);
    }
}
