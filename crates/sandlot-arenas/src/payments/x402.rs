//! x402 version 2, as the server that is paid. The facilitator does all of the cryptography.

use std::time::Duration;

use axum::http::{HeaderMap, HeaderName};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sandlot_base::error::{Error, Result, root_cause};
use sandlot_base::text;
use sandlot_io::http;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use url::Url;

use sandlot_hub::Hub;
use sandlot_hub::accounts::Account;
use sandlot_hub::web::{Answer, Problem};

/// The header in which a client sends its payment.
pub const SIGNATURE: HeaderName = HeaderName::from_static("payment-signature");
pub(crate) const RESPONSE: HeaderName = HeaderName::from_static("payment-response");
const REQUIRED: HeaderName = HeaderName::from_static("payment-required");
/// 0.50 USDC, which has six decimals.
const AMOUNT: &str = "500000";
const PENDING: &str = "settlement_pending";
const SETTLING: Duration = Duration::from_secs(90);

/// A network, with the address of its USDC and that token's name in signatures.
pub const NETWORKS: [[&str; 3]; 2] = [
    [
        "eip155:8453",
        "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913",
        "USD Coin",
    ],
    [
        "eip155:84532",
        "0x036CbD53842c5426634e7929541eC2318f3dCF7e",
        "USDC",
    ],
];

/// How payments are taken.
#[derive(Clone)]
pub struct Settings {
    /// The service that verifies and settles them.
    pub facilitator: Url,
    /// One of [`NETWORKS`].
    pub network: [&'static str; 3],
    /// The address that is paid.
    pub pay_to: String,
}

/// The hub's connection to a facilitator.
pub struct X402Client {
    settings: Settings,
    http: reqwest::Client,
    /// Copies of one payment take turns. Unrelated ones seldom share a lock.
    turns: [Mutex<()>; 32],
}

/// JSON as it stands in an x402 header.
pub fn encode(value: &Value) -> String {
    STANDARD.encode(value.to_string())
}

/// The digits of `0x…` in lower case, if it has `bytes` bytes.
pub fn hex_digits(text: &str, bytes: usize) -> Option<String> {
    let digits = text.to_ascii_lowercase();
    let digits = digits.strip_prefix("0x").unwrap_or(&digits);
    (digits.len() == 2 * bytes && digits.bytes().all(|digit| digit.is_ascii_hexdigit()))
        .then(|| digits.to_owned())
}

/// The payload, and its payer and nonce, which the token lets move money only once.
pub fn decode(header: &[u8]) -> Option<(Value, String)> {
    let payload: Value =
        serde_json::from_slice(&STANDARD.decode(header.trim_ascii()).ok()?).ok()?;
    let field =
        |name: &str, bytes| hex_digits(payload["payload"]["authorization"][name].as_str()?, bytes);
    let identity = format!("0x{}:0x{}", field("from", 20)?, field("nonce", 32)?);
    (payload["x402Version"] == 2).then_some((payload, identity))
}

impl X402Client {
    /// A facilitator that is down may come back. One that says no is a mistake in the settings.
    pub async fn open(settings: &Settings) -> Result<Self> {
        let http = http::client(&settings.facilitator)
            .redirect(reqwest::redirect::Policy::none())
            .timeout(SETTLING)
            .build();
        let http =
            http.map_err(|error| Error::machine("cannot set up HTTP").cause(root_cause(&error)))?;
        let (client, [network, ..]) = (
            Self {
                settings: settings.clone(),
                http,
                turns: Default::default(),
            },
            settings.network,
        );
        let supported = client
            .call(
                client
                    .http
                    .get(client.address("supported"))
                    .timeout(Duration::from_secs(3)),
            )
            .await;
        let fits = |kind: &Value| {
            kind["x402Version"] == 2 && kind["scheme"] == "exact" && kind["network"] == network
        };
        match supported
            .ok()
            .and_then(|(_, said)| Some(said["kinds"].as_array()?.iter().any(fits)))
        {
            Some(false) => Err(Error::input(format!(
                "the facilitator does not take `exact` payments of version 2 on {network}"
            ))
            .hint("check --x402-facilitator and --x402-network")),
            _ => Ok(client),
        }
    }

    fn address(&self, route: &str) -> String {
        format!(
            "{}/{route}",
            self.settings.facilitator.as_str().trim_end_matches('/')
        )
    }

    /// Whether the facilitator was sure of itself, and what it said. A refusal may come with any status.
    async fn call(&self, request: reqwest::RequestBuilder) -> Result<(bool, Value)> {
        let failed = |why: String| Error::machine("the x402 facilitator gave no answer").cause(why);
        let response = request
            .send()
            .await
            .map_err(|error| failed(root_cause(&error.without_url())))?;
        let (status, body) = (
            response.status(),
            http::body(response, 64 << 10).await.ok().flatten(),
        );
        let said = body
            .and_then(|body| serde_json::from_slice(&body).ok())
            .filter(Value::is_object);
        Ok((
            !status.is_server_error(),
            said.ok_or_else(|| failed(status.to_string()))?,
        ))
    }

    fn requirements(&self) -> Value {
        let [network, asset, name] = self.settings.network;
        json!({"scheme": "exact", "network": network, "amount": AMOUNT, "asset": asset, "payTo": self.settings.pay_to,
               "maxTimeoutSeconds": 120, "extra": {"name": name, "version": "2"}})
    }

    fn demand(&self, resource: &str, why: &str) -> Problem {
        let (why, resource) = (
            text::shorten(why, 200),
            json!({"url": resource, "description": "One at-bat", "mimeType": "application/json"}),
        );
        let demand = json!({"x402Version": 2, "error": why, "resource": resource, "accepts": [self.requirements()]});
        Problem::new(402, why)
            .header(REQUIRED, &encode(&demand))
            .and(demand)
    }

    /// Turns the payment in `headers` into one credit, however often it comes. Gives its receipt.
    pub(crate) async fn take(
        &self,
        hub: &Hub,
        payer: Account,
        resource: &str,
        headers: &HeaderMap,
    ) -> Answer<Value> {
        let header = headers
            .get(SIGNATURE)
            .ok_or_else(|| self.demand(resource, "an entry costs 0.50 USDC"))?;
        let (payload, identity) = decode(header.as_bytes()).ok_or_else(|| {
            Problem::new(
                400,
                "PAYMENT-SIGNATURE must be an x402 version 2 payment, as JSON in base64",
            )
            .code("malformed_payment")
        })?;
        let id = format!(
            "x402:{}:{}:{identity}",
            self.settings.network[0], self.settings.network[1]
        );
        let _turn = self.turns
            [sandlot_base::seed::derived(&[id.as_bytes()]) as usize % self.turns.len()]
        .lock()
        .await;

        let key = id.clone();
        let (request, is_first) = match hub.read(move |store| Ok(super::find(store, &key)?)).await?
        {
            Some(known) if known.agent_id != payer.uuid => {
                return Err(
                    Problem::new(409, "this payment was made for another player")
                        .code("payment_used"),
                );
            }
            Some(known) if known.is_settled => return Ok(known.receipt),
            Some(known) => (known.request, false),
            None => {
                // Ours, and never those that the client says it accepted.
                let request = json!({"x402Version": 2, "paymentPayload": payload, "paymentRequirements": self.requirements()});
                self.verify(&request, resource).await?;
                let (key, kept) = (id.clone(), request.clone());
                hub.write(move |store| Ok(super::open(store, &key, payer.id, 1, &kept)?))
                    .await?;
                (request, true)
            }
        };
        let settle = async || {
            self.call(self.http.post(self.address("settle")).json(&request))
                .await
                .unwrap_or_default()
        };
        let (mut is_sure, mut receipt) = settle().await;
        if receipt["errorReason"] == PENDING {
            (is_sure, receipt) = (false, settle().await.1);
        }
        let reason = receipt["errorReason"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        if receipt["success"] == true {
            hub.log(
                "paid",
                json!({"payment": id, "transaction": receipt["transaction"]}),
            );
            return hub
                .write(move |store| Ok(super::settle(store, &id, &receipt).map(|_| receipt)?))
                .await;
        }
        // After an attempt that went unanswered, or with its nonce spent, a refusal does not show that no money moved.
        if is_first && is_sure && receipt["success"] == false && !reason.contains("nonce") {
            hub.write(move |store| Ok(super::dismiss(store, &id)?))
                .await?;
            return Err(self
                .demand(resource, &format!("the payment was not settled: {reason}"))
                .header(RESPONSE, &encode(&receipt)));
        }
        hub.log(
            "payment_unknown",
            json!({"payment": id, "reason": reason, "transaction": receipt["transaction"]}),
        );
        let advice = "it is not known yet whether this payment went through. Do not pay again: repeat this request as it is, or ask the operator";
        Err(Problem::new(503, advice)
            .code("payment_pending")
            .header(axum::http::header::RETRY_AFTER, "5")
            .and(json!({"payment": id})))
    }

    async fn verify(&self, request: &Value, resource: &str) -> Answer<()> {
        let (is_sure, verdict) = self
            .call(self.http.post(self.address("verify")).json(request))
            .await?;
        match verdict["isValid"].as_bool().filter(|_| is_sure) {
            Some(true) => Ok(()),
            Some(false) => Err(self.demand(
                resource,
                &format!(
                    "the payment was refused: {}",
                    verdict["invalidReason"].as_str().unwrap_or_default()
                ),
            )),
            None => Err(Error::machine("the x402 facilitator gave no verdict")
                .cause(text::shorten(&verdict.to_string(), 200))
                .into()),
        }
    }
}
