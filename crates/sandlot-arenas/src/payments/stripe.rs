//! Stripe Checkout: a session for each order, and the signed webhook that says it was paid.

use std::time::{Duration, SystemTime};

use backon::{ExponentialBuilder, Retryable};
use hmac::{Hmac, KeyInit, Mac};
use sandlot_base::error::{Error, Result, root_cause};
use sandlot_base::mask::Mask;
use sandlot_base::text;
use sandlot_io::{http, random};
use serde_json::{Value, json};
use sha2::Sha256;
use subtle::ConstantTimeEq;
use url::Url;

use sandlot_hub::Hub;
use sandlot_hub::accounts::Account;
use sandlot_hub::web::{Answer, Problem};

pub(crate) const PACK: &str = "10 runs for $10";
const RUNS: u32 = 10;
const CENTS: u32 = 1000;
const VERSION: &str = "2026-12-16.endive";
const OLDEST_SIGNATURE_SECONDS: u64 = 300;
const VARIABLES: [&str; 2] = ["SANDLOT_STRIPE_KEY", "SANDLOT_STRIPE_WEBHOOK_SECRET"];

/// It has no `Debug`, so that it cannot be printed by accident.
#[derive(Clone)]
pub struct Stripe {
    sessions: String,
    key: String,
    webhook_secret: String,
    http: reqwest::Client,
}

struct Refusal {
    why: String,
    /// Another attempt could succeed.
    may_pass: bool,
}

impl Stripe {
    /// `None` unless the environment has its keys.
    pub fn from_environment(api: &Url) -> Result<Option<Self>> {
        let (key, webhook_secret) = match VARIABLES.map(|name| {
            std::env::var(name)
                .ok()
                .map(|value| value.trim().to_owned())
        }) {
            [None, None] => return Ok(None),
            [Some(key), Some(secret)] if !key.is_empty() && !secret.is_empty() => (key, secret),
            _ => {
                return Err(Error::input(format!(
                    "Stripe needs both {} and {}, neither empty",
                    VARIABLES[0], VARIABLES[1]
                ))
                .hint("set both, or neither for free runs"));
            }
        };
        if api.scheme() != "https" && !http::is_loopback(api) {
            return Err(Error::usage("--stripe-url must be an https:// address"));
        }
        let http = http::client(api)
            .redirect(reqwest::redirect::Policy::none())
            .timeout(Duration::from_secs(8))
            .build();
        let http =
            http.map_err(|error| Error::machine("cannot set up HTTP").cause(root_cause(&error)))?;
        Ok(Some(Self {
            sessions: format!(
                "{}/v1/checkout/sessions",
                api.as_str().trim_end_matches('/')
            ),
            key,
            webhook_secret,
            http,
        }))
    }

    /// Gives the page on which to pay. Its order is stored before anyone can open that.
    pub(crate) async fn checkout(&self, hub: &Hub, buyer: Account, origin: &str) -> Answer<String> {
        let order = random::uuid()?;
        let form = [
            ("mode", "payment".to_owned()),
            ("client_reference_id", order.clone()),
            ("metadata[agent_id]", buyer.uuid),
            ("line_items[0][quantity]", "1".to_owned()),
            ("line_items[0][price_data][currency]", "usd".to_owned()),
            ("line_items[0][price_data][unit_amount]", CENTS.to_string()),
            (
                "line_items[0][price_data][product_data][name]",
                format!("{RUNS} Bot Arena runs"),
            ),
            ("success_url", format!("{origin}/arena/paid")),
            // New accounts have this on, and it refuses a product with no tax code.
            ("managed_payments[enabled]", "false".to_owned()),
        ];
        let session = self.create_session(&order, &form).await?;
        let (Some(id), Some(url)) = (session["id"].as_str(), session["url"].as_str()) else {
            return Err(Error::machine("Stripe's session has no id or url").into());
        };
        let (id, terms) = (
            format!("stripe:{id}"),
            json!({"livemode": session["livemode"]}),
        );
        hub.write(move |store| Ok(super::open(store, &id, buyer.id, RUNS, &terms)?))
            .await?;
        Ok(url.to_owned())
    }

    /// Every attempt has the order as its key, so Stripe makes one session however many arrive.
    async fn create_session(&self, order: &str, form: &[(&str, String)]) -> Result<Value> {
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(500))
            .with_factor(3.0)
            .with_max_times(2);
        let attempt = || self.post_session(order, form);
        let made = attempt.retry(pauses).when(|refusal| refusal.may_pass).await;
        made.map_err(|refusal| {
            Error::machine("Stripe made no checkout session")
                .cause(text::shorten(&refusal.why, 300))
        })
    }

    async fn post_session(&self, order: &str, form: &[(&str, String)]) -> Result<Value, Refusal> {
        let request = self
            .http
            .post(&self.sessions)
            .bearer_auth(&self.key)
            .header("Idempotency-Key", order)
            .header("Stripe-Version", VERSION)
            .form(form);
        let response = request.send().await.map_err(|error| Refusal {
            why: root_cause(&error.without_url()),
            may_pass: true,
        })?;
        let status = response.status();
        let may_pass = match response.headers().get("stripe-should-retry") {
            Some(advice) => advice == "true",
            None => status.is_server_error() || status == 409 || status == 429,
        };
        let body = http::body(response, 1 << 20).await.ok().flatten();
        let said: Value = serde_json::from_slice(&body.unwrap_or_default()).unwrap_or_default();
        if status.is_success() {
            return Ok(said);
        }
        let message = said["error"]["message"].as_str().unwrap_or_default();
        let why = format!(
            "{status}: {}",
            Mask::default().and([&*self.key]).text(message)
        );
        Err(Refusal { why, may_pass })
    }

    /// Events repeat and come in any order, so only a session's id decides whether it has counted.
    pub(crate) async fn hear(&self, hub: &Hub, signature: &str, body: &[u8]) -> Answer<()> {
        let now = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_secs();
        if !is_signed(&self.webhook_secret, signature, body, now) {
            return Err(Problem::new(
                400,
                "Stripe-Signature is missing, wrong or too old",
            ));
        }
        let event: Value =
            serde_json::from_slice(body).map_err(|_| Problem::new(400, "the event is not JSON"))?;
        let logger = hub.clone();
        hub.write(move |store| {
            let session = &event["data"]["object"];
            let id = format!("stripe:{}", session["id"].as_str().unwrap_or_default());
            let Some(order) = super::find(store, &id)?.filter(|order| !order.is_settled) else { return Ok(()) };
            match event["type"].as_str().and_then(|kind| kind.strip_prefix("checkout.session.")) {
                Some("completed" | "async_payment_succeeded") if session["payment_status"] == "paid" => {
                    let fits = has_our_price(session) && session["livemode"] == order.request["livemode"];
                    let is_credited = fits && super::settle(store, &id, &json!({"event": event["id"], "payment_intent": session["payment_intent"]}))?;
                    logger.log(if is_credited { "paid" } else { "payment_mismatch" }, json!({"payment": id}));
                }
                Some("async_payment_failed" | "expired") => super::close(store, &id)?,
                _ => {}
            }
            Ok(())
        })
        .await
    }
}

/// Tax may come on top of the price, and nothing may come off it.
fn has_our_price(session: &Value) -> bool {
    // An endpoint on an API version before 2025-03-31 is told the buyer's own currency first.
    let (amounts, currency) = match &session["currency_conversion"] {
        Value::Null => (session, &session["currency"]),
        converted => (converted, &converted["source_currency"]),
    };
    let total = amounts["amount_total"].as_u64();
    let before_tax = amounts["amount_subtotal"].as_u64().or(total);
    currency == "usd" && before_tax == Some(CENTS.into()) && total >= before_tax
}

/// Whether a `Stripe-Signature` header fits `body`, and is fresh at the Unix time `now`.
pub fn is_signed(secret: &str, header: &str, body: &[u8], now: u64) -> bool {
    let values = |name| {
        header
            .split(',')
            .filter_map(move |part| part.trim().split_once('=').filter(|(key, _)| *key == name))
            .map(|(_, value)| value)
    };
    let is_fresh = |time: &&str| {
        time.parse()
            .is_ok_and(|time: u64| now.abs_diff(time) <= OLDEST_SIGNATURE_SECONDS)
    };
    let (Some(time), Ok(mac)) = (
        values("t").next().filter(is_fresh),
        Hmac::<Sha256>::new_from_slice(secret.as_bytes()),
    ) else {
        return false;
    };
    let expected = text::hex(
        &mac.chain_update(time)
            .chain_update(".")
            .chain_update(body)
            .finalize()
            .into_bytes(),
    );
    values("v1").any(|given| given.as_bytes().ct_eq(expected.as_bytes()).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_price_is_judged_before_tax_and_in_our_own_currency() {
        let session = |subtotal: u32, total: u32, currency: &str| json!({"amount_subtotal": subtotal, "amount_total": total, "currency": currency});
        assert!(has_our_price(&session(1000, 1000, "usd")));
        assert!(has_our_price(&session(1000, 1190, "usd")));
        assert!(!has_our_price(&session(1000, 500, "usd")));
        assert!(!has_our_price(&session(900, 1000, "usd")));
        let mut in_euros = session(1000, 1000, "eur");
        assert!(!has_our_price(&in_euros) && !has_our_price(&json!({"currency": "usd"})));
        in_euros["currency_conversion"] =
            json!({"amount_subtotal": 1000, "amount_total": 1190, "source_currency": "usd"});
        assert!(has_our_price(&in_euros));
    }

    #[test]
    fn a_signature_holds_for_its_body_its_secret_and_five_minutes() {
        let (body, good) = (
            br#"{"id":"evt_1","object":"event"}"#,
            "dbda79f1baf141206110567addda370f1d83abbd6b8aee0789b9cbcc8f13b7d7",
        );
        let (header, now) = (format!("t=1800000000,v1=00,v1={good}"), 1_800_000_300);
        assert!(is_signed("whsec_sandlot", &header, body, now));
        assert!(
            !is_signed("whsec_sandlot", &header, body, now + 1)
                && !is_signed("whsec_other", &header, body, now)
        );
        assert!(
            !is_signed("whsec_sandlot", &header, b"{}", now)
                && !is_signed("whsec_sandlot", &header.replace("v1", "v0"), body, now)
        );
    }
}
