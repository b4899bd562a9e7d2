//! The variables of `coworld`'s sidecar, in both of its generations.

/// A player asks for the relay by having this set to `true`.
pub const ENABLED: &str = "COWORLD_LLM_ENABLED";
/// The model that a program should ask for.
pub const MODEL: &str = "COWORLD_LLM_MODEL";

/// A program on the relay does not get these, since its client would prefer them to the relay.
pub const REMOVED: [&str; 5] = [
    "OPENROUTER_API_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_ROLE_ARN",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    // With this one set, boto3 refuses an `http://` address.
    "AWS_BEARER_TOKEN_BEDROCK",
];

/// Whether a player with this environment asks for the relay. A later value of a name wins.
pub fn asks_for_the_relay(env: &[(String, String)]) -> bool {
    [ENABLED, "USE_BEDROCK"].iter().any(|wanted| {
        let last = env.iter().rfind(|(name, _)| name == wanted);
        last.is_some_and(|(_, value)| value == "true")
    })
}

/// What leads the providers' clients to `endpoint`. These replace a program's own values.
pub fn leading_to(endpoint: &str) -> Vec<(String, String)> {
    let variables = [
        ("COWORLD_LLM_ENDPOINT", endpoint),
        (ENABLED, "true"),
        ("ANTHROPIC_BASE_URL", endpoint),
        ("ANTHROPIC_API_KEY", "sidecar"),
        ("ANTHROPIC_AUTH_TOKEN", "sidecar"),
        ("OPENAI_BASE_URL", &format!("{endpoint}/v1")),
        ("OPENAI_API_KEY", "sidecar"),
        ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", endpoint),
        ("AWS_REGION", "us-east-1"),
        ("AWS_DEFAULT_REGION", "us-east-1"),
        ("AWS_ACCESS_KEY_ID", "bedrock-sidecar"),
        ("AWS_SECRET_ACCESS_KEY", "bedrock-sidecar"),
    ];
    variables
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .into()
}
