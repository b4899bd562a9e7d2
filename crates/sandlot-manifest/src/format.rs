//! The fields of a manifest and of an episode request, in the order in which `build` writes them.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::shape::Presence::{Default, Optional, Required};
use crate::shape::Shape::{Either, FreeForm, Integer, List, Map, One, OneOf, Record, Text};
use crate::shape::{Field, Shape};

/// The sections of a manifest that list programs besides the game.
pub const ROLES: [&str; 5] = ["player", "commissioner", "grader", "diagnoser", "optimizer"];

fn must(holds: bool, be: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(be) }
}

/// A string that matches a pattern, which is compiled when it is first needed.
macro_rules! matching {
    ($pattern:literal, $in_words:literal) => {
        Text(|text| {
            static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new($pattern).ok());
            must(
                PATTERN
                    .as_ref()
                    .is_some_and(|pattern| pattern.is_match(text)),
                $in_words,
            )
        })
    };
}

pub fn is_sha256_hex(text: &str) -> bool {
    text.len() == 64
        && text
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

fn packaged(text: &str, may_be_the_root: bool) -> Result<(), &'static str> {
    if let Some(digits) = text.strip_prefix("sha256:") {
        return must(
            is_sha256_hex(digits),
            "`sha256:` and 64 lower-case hex digits",
        );
    }
    let inside =
        !text.is_empty() && !text.starts_with('/') && text.split('/').all(|part| part != "..");
    let is_root = text.split('/').all(|part| ["", "."].contains(&part));
    must(
        inside && (may_be_the_root || !is_root),
        "a relative path with no `..`, or a sha256: digest",
    )
}

const STRING: Shape = Text(|_| Ok(()));
const NAME: Shape = Text(|text| must(!text.is_empty(), "a string that is not empty"));
const WEB_ADDRESS: Shape = Text(|text| {
    must(
        text.starts_with("http://") || text.starts_with("https://"),
        "an http:// or https:// address",
    )
});
const POSITIVE: Shape = Integer(1, i64::MAX);
const PEP_440: Shape = matching!(
    r"(?xi-u)^\s*v?(?:[0-9]+!)?[0-9]+(?:\.[0-9]+)*
      (?:[-_.]?(?:alpha|a|beta|b|preview|pre|c|rc)[-_.]?[0-9]*)?
      (?:-[0-9]+|[-_.]?(?:post|rev|r)[-_.]?[0-9]*)?
      (?:[-_.]?dev[-_.]?[0-9]*)?
      (?:\+[a-z0-9]+(?:[-_.][a-z0-9]+)*)?\s*$",
    "a PEP 440 version, such as 1.2.0 or 1.2.0rc1"
);

const DOC_TYPE: Field = Field("type", &OneOf(&["text", "uri"]), Required);
const DOC: Shape = Either(|doc| match doc["type"].as_str() {
    Some("uri") => &Record(&[&[DOC_TYPE, Field("value", &WEB_ADDRESS, Required)]]),
    _ => &Record(&[&[DOC_TYPE, Field("value", &NAME, Required)]]),
});

const QUANTITIES: &[Field] = &[
    Field("cpu", &STRING, Optional),
    Field("memory", &STRING, Optional),
];
const REQUESTS: &[Field] = &[
    Field("gpu", &One, Optional),
    Field(
        "instance-type",
        &matching!(
            r"^[a-z][a-z0-9-]*\.[a-z0-9-]+$",
            "an instance type, such as g5.xlarge"
        ),
        Optional,
    ),
    Field("ephemeral-storage", &STRING, Optional),
];
const RESOURCES: Shape = Record(&[&[
    Field("requests", &Record(&[QUANTITIES, REQUESTS]), Default("{}")),
    Field("limits", &Record(&[QUANTITIES]), Optional),
]]);
const STARTUP: Shape = Record(&[&[
    Field("port", &Integer(1024, 65535), Required),
    Field(
        "path",
        &Text(|path| must(path.starts_with('/'), "a path that starts with /")),
        Default("\"/healthz\""),
    ),
    Field("timeout_seconds", &Integer(1, 1200), Default("1200")),
]]);
const LAUNCH: &[Field] = &[
    Field("run", &List(&STRING, 0), Default("[]")),
    Field("env", &Map(&STRING), Default("{}")),
    Field("source_url", &STRING, Optional),
    Field("resources", &RESOURCES, Optional),
    Field("startup", &STARTUP, Optional),
];
const IMAGE: Field = Field("image", &STRING, Required);
const GAME_RUNNABLE: Shape =
    Record(&[&[Field("type", &OneOf(&["game"]), Required), IMAGE], LAUNCH]);
const ROLE: Shape = Record(&[
    &[
        Field("type", &OneOf(&ROLES), Required),
        Field("image", &STRING, Optional),
    ],
    LAUNCH,
    &[
        Field("file", &Text(|path| packaged(path, false)), Optional),
        Field("id", &NAME, Required),
        Field("name", &NAME, Required),
        Field("description", &NAME, Required),
        Field("repository_url", &STRING, Optional),
    ],
]);

const NETWORK: Shape = OneOf(&["no-network", "public"]);
const TASK_ENVIRONMENT: Shape = Record(&[&[
    Field(
        "isolation",
        &OneOf(&["general", "coding"]),
        Default("\"general\""),
    ),
    Field("image", &NAME, Required),
    Field("cpu_millis", &Integer(100, 8000), Required),
    Field("memory_mib", &Integer(64, 32768), Required),
    Field("storage_mib", &Integer(64, 65536), Required),
    Field("max_instances", &Integer(1, 1024), Required),
    Field("max_concurrent_instances", &Integer(1, 2), Default("2")),
    Field("startup_timeout_seconds", &Integer(1, 1200), Default("300")),
    Field("network", &NETWORK, Default("\"no-network\"")),
    Field("network_transitions", &List(&NETWORK, 0), Default("[]")),
]]);
const PROTOCOLS: Shape = Record(&[&[
    Field("player", &DOC, Required),
    Field("global", &DOC, Required),
    Field(
        "engine_runtime",
        &OneOf(&["mettagrid", "cogweb", "bitworld", "nimgrid"]),
        Optional,
    ),
]]);
const PAGE: Shape = Record(&[&[
    Field("id", &NAME, Required),
    Field("title", &NAME, Required),
    Field("content", &DOC, Required),
]]);
const DOCS: Shape = Record(&[&[
    Field("readme", &DOC, Required),
    Field("pages", &List(&PAGE, 0), Default("[]")),
]]);
const REPLAY_VIEWER: Shape = Record(&[&[
    Field("bundle", &Text(|path| packaged(path, true)), Required),
    Field(
        "replay_compression",
        &OneOf(&["identity", "gzip"]),
        Default("\"identity\""),
    ),
    Field(
        "format_identity",
        &matching!("^[!-~]{1,256}$", "1 to 256 ASCII characters, with no space"),
        Optional,
    ),
]]);
const ACHIEVEMENT: Shape = Record(&[&[
    Field(
        "id",
        &matching!("^[a-z0-9_-]{1,100}$", "1 to 100 of a-z, 0-9, _ and -"),
        Required,
    ),
    Field("name", &NAME, Required),
    Field("description", &NAME, Required),
    Field("points", &POSITIVE, Required),
]]);
const PANEL: Shape = Record(&[&[
    Field("title", &NAME, Required),
    Field("kinds", &List(&STRING, 1), Required),
]]);
const LOG: Shape = Record(&[&[
    Field("agent_label_field", &STRING, Optional),
    Field("team_field", &STRING, Optional),
    Field("objective", &STRING, Optional),
    Field("panels", &List(&PANEL, 0), Default("[]")),
]]);
const GAME: Shape = Record(&[&[
    Field("task_environments", &Map(&TASK_ENVIRONMENT), Default("{}")),
    Field("name", &NAME, Required),
    Field("version", &PEP_440, Required),
    Field("description", &NAME, Required),
    Field("owner", &NAME, Required),
    Field(
        "memory",
        &Record(&[&[Field("protocol", &OneOf(&["append-v1"]), Required)]]),
        Optional,
    ),
    Field(
        "player_runtime",
        &OneOf(&["platform-hosted", "game-hosted"]),
        Default("\"platform-hosted\""),
    ),
    Field("config_schema", &FreeForm, Required),
    Field("results_schema", &FreeForm, Required),
    Field("runnable", &GAME_RUNNABLE, Required),
    Field("protocols", &PROTOCOLS, Required),
    Field("docs", &DOCS, Required),
    Field(
        "promo",
        &Record(&[&[Field("video_url", &WEB_ADDRESS, Required)]]),
        Optional,
    ),
    Field("replay_viewer", &REPLAY_VIEWER, Optional),
    Field("achievements", &List(&ACHIEVEMENT, 0), Optional),
    Field("log", &LOG, Optional),
]]);

const PLATFORM_REPORTER: Shape = Record(&[&[Field(
    "reporter",
    &matching!(
        "^[a-z0-9]+/[a-z0-9][a-z0-9_.-]*@[1-9][0-9]*$",
        "a reference like owner/name@1"
    ),
    Required,
)]]);
const WASM_REPORTER: Shape = Record(&[&[
    Field("wasm", &NAME, Required),
    Field("id", &NAME, Required),
    Field(
        "display_name",
        &Text(|text| must(text.chars().count() <= 200, "at most 200 characters")),
        Optional,
    ),
    Field(
        "description",
        &Text(|text| must(text.chars().count() <= 2000, "at most 2000 characters")),
        Optional,
    ),
    Field("attributes", &FreeForm, Required),
]]);
const REPORTER: Shape = Either(|reporter: &Value| match reporter.get("wasm") {
    Some(_) => &WASM_REPORTER,
    None => &PLATFORM_REPORTER,
});

const VARIANT: Shape = Record(&[&[
    Field("id", &NAME, Required),
    Field("name", &NAME, Required),
    Field("game_config", &FreeForm, Required),
    Field("description", &NAME, Required),
]]);
const CERTIFICATION: Shape = Record(&[&[
    Field("game_config", &FreeForm, Required),
    Field(
        "players",
        &List(&Record(&[&[Field("player_id", &NAME, Required)]]), 1),
        Required,
    ),
]]);

pub const MANIFEST: Shape = Record(&[&[
    Field("$schema", &STRING, Optional),
    Field("tags", &List(&NAME, 3), Optional),
    Field("game", &GAME, Required),
    Field("player", &List(&ROLE, 1), Required),
    Field("reporter", &List(&REPORTER, 0), Default("[]")),
    Field("commissioner", &List(&ROLE, 0), Default("[]")),
    Field("grader", &List(&ROLE, 0), Default("[]")),
    Field("diagnoser", &List(&ROLE, 0), Default("[]")),
    Field("optimizer", &List(&ROLE, 0), Default("[]")),
    Field("variants", &List(&VARIANT, 1), Required),
    Field("certification", &CERTIFICATION, Required),
    Field("players_per_user", &POSITIVE, Optional),
    Field("episode_timeout_minutes", &Integer(1, 1440), Optional),
]]);

/// Player files and human seats are for hosted runs only.
const REQUESTED_PLAYER: Shape = Record(&[
    &[Field("type", &OneOf(&["player"]), Required), IMAGE],
    LAUNCH,
]);

pub const REQUEST: Shape = Record(&[&[
    Field("$schema", &STRING, Optional),
    Field("manifest", &MANIFEST, Required),
    Field("game_config", &FreeForm, Required),
    Field("players", &List(&REQUESTED_PLAYER, 1), Required),
    Field("episode_tags", &Map(&STRING), Default("{}")),
]]);

/// Whether `text` is a version in PEP 440 form.
pub fn is_version(text: &str) -> bool {
    matches!(PEP_440, Text(test) if test(text).is_ok())
}
