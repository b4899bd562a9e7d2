//! `replay-loadable` for a viewer bundle: opens it on the smoke episode's replay.
//!
//! That takes a browser. Where there is none, the bundle's files are read, and the step says so.

use std::collections::HashSet;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use axum::extract::Request;
use axum::middleware::map_request;
use sandlot_base::error::Result;
use sandlot_base::mask::Mask;
use sandlot_base::text;
use sandlot_io::{files, http, random};
use sandlot_run::episode::viewing::{BUNDLE_REPLAY_ROUTE, ReplayFile};
use sandlot_run::episode::{ErrorType, Scratch, names, viewing};
use sandlot_run::runtime::{Folder, Lane, Log, Program, ProgramRun, Trust, Wiring};
use tokio_util::task::AbortOnDropHandle;

use crate::Certifier;
use crate::step::{Finding, Step};
use crate::trials::{NotRun, Trial};

/// Names a browser of the Chrome family, or is `none`.
const BROWSER_VARIABLE: &str = "SANDLOT_BROWSER";
const BROWSERS: [&str; 5] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "microsoft-edge",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
];
const PICTURE: &str = "replay_viewer.png";
const LARGEST_FILE: u64 = 64 << 20;

/// What a browser made of the bundle.
struct Visit {
    asked_for_the_replay: bool,
    picture: Vec<u8>,
    uncaught_error: Option<String>,
}

impl Certifier<'_> {
    /// `coworld` never opens a bundle, so at worst this warns.
    pub(super) async fn viewer_bundle(&self, trial: &Trial) -> Result<Step, NotRun> {
        let source = self.trials.source();
        let bundle = source
            .manifest
            .game
            .replay_viewer
            .as_ref()
            .map(|viewer| &*viewer.bundle);
        let Some((folder, bundle)) = source
            .folder()
            .zip(bundle)
            .filter(|(_, name)| !name.starts_with("sha256:"))
        else {
            return Ok(Step::skip("the viewer bundle is not on this machine"));
        };
        let browser = find_browser();
        let visit = match &browser {
            Some(browser) => self.visit(browser, trial).await?,
            None => None,
        };
        let (flaw, summary) = match (visit, browser) {
            (Some(visit), _) => {
                files::write_atomic(&self.trials.evidence.kept().join(PICTURE), &visit.picture)?;
                (
                    visit.flaw(),
                    format!("its viewer loaded it in a browser, and drew {PICTURE}"),
                )
            }
            (None, browser) => {
                let why = browser.map_or("there is no Chrome here".to_owned(), |path| {
                    format!("{} gave no picture", path.display())
                });
                let summary = format!(
                    "its viewer has a script that reads the replay's address; it was not opened, as {why}"
                );
                (flaw_in_files(&folder.join(bundle))?, summary)
            }
        };
        let findings = flaw.map(|flaw| Finding::new(format!("the viewer bundle {bundle} {flaw}")));
        let reason = ErrorType::ReplayUnloadable.to_string();
        Ok(Step::unless(findings.into_iter().collect(), &reason, summary).at_worst_a_warning())
    }

    /// `None` if the browser did not work.
    async fn visit(&self, browser: &Path, trial: &Trial) -> Result<Option<Visit>, NotRun> {
        let replay =
            ReplayFile::read(&trial.scratch.kept().join(names::REPLAY).to_string_lossy()).await?;
        let Some(router) = viewing::bundle(self.trials.source(), &replay)? else {
            return Ok(None);
        };
        let asked = Arc::new(AtomicBool::new(false));
        let noted = asked.clone();
        let note = move |request: Request| {
            noted.fetch_or(request.uri().path() == BUNDLE_REPLAY_ROUTE, Relaxed);
            std::future::ready(request)
        };
        let (listener, address) = http::listen((Ipv4Addr::LOCALHOST, 0).into()).await?;
        let _server = AbortOnDropHandle::new(tokio::spawn(
            axum::serve(listener, router.layer(map_request(note))).into_future(),
        ));

        let scratch = Scratch::create(self.trials.output)?;
        let link = format!(
            "http://{address}{}",
            viewing::bundle_page(&format!("http://{address}"))
        );
        let open = async |lane: &Lane| self.run_browser(lane, browser, &link, &scratch).await;
        self.trials
            .executor
            .in_a_lane(&self.essentials, open)
            .await
            .ok_or(NotRun::CutOff)??;
        let Ok(picture) = files::read(&scratch.beside(PICTURE), LARGEST_FILE) else {
            return Ok(None);
        };
        let log = files::read_text(&scratch.beside("browser.log")).unwrap_or_default();
        let error = log
            .lines()
            .find_map(|line| line.split_once("] \"Uncaught "));
        let uncaught_error = error.map(|(_, error)| {
            text::shorten(error.split("\", source").next().unwrap_or(error), 200).into_owned()
        });
        Ok(Some(Visit {
            asked_for_the_replay: asked.load(Relaxed),
            picture,
            uncaught_error,
        }))
    }

    async fn run_browser(
        &self,
        lane: &Lane,
        browser: &Path,
        link: &str,
        scratch: &Scratch,
    ) -> Result<(), NotRun> {
        let home = scratch.shared("home")?;
        let mut command = vec![browser.display().to_string()];
        command.extend(
            [
                "--headless",
                "--enable-logging=stderr",
                "--no-first-run",
                "--no-proxy-server",
                // A viewer must need nothing but its bundle, and the browser must call nobody.
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                "--virtual-time-budget=5000",
                "--window-size=1280,800",
            ]
            .map(str::to_owned),
        );
        // Chrome refuses to start its sandbox as root.
        command.extend(
            rustix::process::geteuid()
                .is_root()
                .then(|| "--no-sandbox".to_owned()),
        );
        command.push(format!("--user-data-dir={}", home.display()));
        command.extend([
            format!("--screenshot={}", scratch.beside(PICTURE).display()),
            link.to_owned(),
        ]);
        let inherited = std::env::vars_os()
            .filter(|(name, _)| name == "PATH")
            .collect();
        let log = Log::append_to(&scratch.beside("browser.log"))?;
        let job = ProgramRun {
            name: format!("sandlot-browser-{}", random::id()?),
            program: &Program::Host {
                command,
                folder: Some(home.clone()),
                inherited,
            },
            env: vec![("HOME".to_owned(), home.display().to_string())],
            folder: Folder {
                host: home,
                inside: "",
                read_only: false,
            },
            wiring: Wiring::None,
            trust: Trust::Usual,
            reusable: None,
            ports: Vec::new(),
            stdout: log.writer(&Mask::default(), None),
            stderr: log.writer(&Mask::default(), None),
        };
        let Ok(running) = lane.launch(job).await else {
            return Ok(());
        };
        let ended = tokio::time::timeout(self.trials.spec.options.timeout, running.ended());
        let was_cut_off = self
            .essentials
            .stop
            .run_until_cancelled(ended)
            .await
            .is_none();
        running.stop().await;
        if was_cut_off {
            Err(NotRun::CutOff)
        } else {
            Ok(())
        }
    }
}

impl Visit {
    fn flaw(&self) -> Option<String> {
        match &self.uncaught_error {
            Some(error) => Some(format!("stops with an error in a browser: {error}")),
            None if !self.asked_for_the_replay => Some(NEVER_ASKS.to_owned()),
            None => is_blank(&self.picture)
                .then(|| "shows a blank page once it has the replay".to_owned()),
        }
    }
}

const NEVER_ASKS: &str =
    "never asks for the replay; it must load the address that follows `#replay=` in its own";

fn find_browser() -> Option<PathBuf> {
    let named = std::env::var(BROWSER_VARIABLE).ok();
    let names = named
        .as_deref()
        .map_or(BROWSERS.to_vec(), |name| vec![name]);
    names
        .into_iter()
        .filter(|&name| name != "none")
        .find_map(|name| which::which(name).ok())
}

/// A picture of one colour has at most two kinds of row in a PNG: the first, and all the others.
fn is_blank(png: &[u8]) -> bool {
    const SIGNATURE: usize = 8;
    let number_at = |bytes: &[u8], at: usize| {
        Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
    };
    let (mut rest, mut height, mut packed) =
        (png.get(SIGNATURE..).unwrap_or_default(), 0, Vec::new());
    // A chunk is its length, its kind, its data and a checksum.
    while let Some((data, after)) =
        number_at(rest, 0).and_then(|size| Some((rest.get(8..8 + size)?, rest.get(12 + size..)?)))
    {
        match &rest[4..8] {
            b"IHDR" => height = number_at(data, 4).unwrap_or(0),
            b"IDAT" => packed.extend(data),
            _ => {}
        }
        rest = after;
    }
    let rows = files::decompressed(&packed, LARGEST_FILE)
        .filter(|rows| (1..=rows.len()).contains(&height));
    rows.is_some_and(|rows| {
        rows.chunks(rows.len() / height)
            .collect::<HashSet<_>>()
            .len()
            <= 2
    })
}

/// What can be told without a browser.
fn flaw_in_files(root: &Path) -> Result<Option<String>> {
    let (mut reads_its_address, mut names_the_replay) = (false, false);
    for name in files::walk(root)? {
        let content = files::read(&root.join(name), LARGEST_FILE).unwrap_or_default();
        let has = |word: &str| memchr::memmem::find(&content, word.as_bytes()).is_some();
        reads_its_address |= has("location") || has("document.URL");
        names_the_replay |= has("replay");
    }
    let page = files::read(&root.join("index.html"), LARGEST_FILE)?.to_ascii_lowercase();
    let has_a_script = memchr::memmem::find(&page, b"<script").is_some();
    Ok((!(has_a_script && reads_its_address && names_the_replay)).then(|| NEVER_ASKS.to_owned()))
}
