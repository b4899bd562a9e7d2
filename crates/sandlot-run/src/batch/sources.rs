//! The files and inherited variables that a command on this machine may depend on.
//!
//! Nothing declares them, so they are found by name: the files that the command names, and then
//! whatever those mention or import in turn. Installed packages are not followed.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use sandlot_io::files;

use super::folder::{CUT_OFF, SUMMARY_FILE};
use super::{journal, marker};
use crate::episode::names;

const MOST_FILES: usize = 2000;
const MOST_BASES: usize = 100;
/// Of a folder's entries, the most that are looked at.
const MOST_ENTRIES: usize = 20_000;
const LONGEST_SCANNED: u64 = 1 << 20;
const CODE_ENDINGS: [&str; 22] = [
    "py", "sh", "bash", "js", "mjs", "cjs", "ts", "rb", "lua", "pl", "jl", "r", "rs", "go", "nim",
    "java", "kt", "c", "cpp", "h", "so", "wasm",
];
/// What an import may leave off a file's name.
const IMPORT_ENDINGS: [&str; 9] = [
    ".py",
    "/__init__.py",
    "/__main__.py",
    ".js",
    ".mjs",
    ".ts",
    "/index.js",
    ".rb",
    ".lua",
];
/// They find the project in their folder by themselves, as `cargo run` does.
const LAUNCHERS: [&str; 18] = [
    "bun", "cargo", "deno", "dotnet", "go", "gradle", "hatch", "just", "make", "mvn", "nimble",
    "npm", "pdm", "pipenv", "pnpm", "poetry", "uv", "yarn",
];
const NOT_THE_USERS: [&str; 6] = [
    "target",
    "node_modules",
    "venv",
    "site-packages",
    "__pycache__",
    "dist",
];
const SYSTEM_FOLDERS: [&str; 9] = [
    "/bin", "/dev", "/etc", "/lib", "/proc", "/run", "/sbin", "/sys", "/usr",
];

#[derive(Default)]
pub struct Sources {
    /// Each file, and whether it is code. Any other may be one that the program itself writes.
    pub files: BTreeMap<PathBuf, bool>,
    /// Every word in the code that could be the name of a variable.
    pub names: BTreeSet<String>,
}

struct Search<'a> {
    output: &'a Path,
    found: Sources,
    unread: VecDeque<PathBuf>,
    /// Every word so far, in the order in which it came.
    words: Vec<String>,
    known_words: HashSet<String>,
    /// The folders in which a word may name a file.
    bases: Vec<Base>,
    walked: BTreeSet<PathBuf>,
}

struct Base {
    path: PathBuf,
    /// What its entries' names start with, which saves asking the system about most words.
    stems: HashSet<String>,
    words_tried: usize,
}

impl Sources {
    /// `folder` is where the command runs. What sandlot writes in `output` is no source.
    pub fn of(command: &[String], folder: &Path, output: &Path) -> Self {
        let (found, unread, words, known_words, bases, walked) = Default::default();
        let mut search = Search {
            output,
            found,
            unread,
            words,
            known_words,
            bases,
            walked,
        };
        let Some((program, arguments)) = command.split_first() else {
            return search.found;
        };
        [folder, &folder.join("src")]
            .into_iter()
            .for_each(|base| search.add_base(base));
        for word in arguments
            .iter()
            .chain([program].into_iter().filter(|name| name.contains('/')))
        {
            search.add(&folder.join(word), word == program);
            search.scan(word);
        }
        search.follow_every_word();
        let mut words = command.iter().flat_map(|word| word.split([' ', '/']));
        let names_no_code = !search.found.files.values().any(|&is_code| is_code);
        if names_no_code && words.any(|word| LAUNCHERS.contains(&word)) {
            search.add_code_below(folder);
            search.follow_every_word();
        }
        let installed = which::which(program)
            .ok()
            .filter(|_| !program.contains('/'));
        search.found.files.extend(
            installed
                .and_then(|file| file.canonicalize().ok())
                .map(|file| (file, true)),
        );
        search.found
    }
}

impl Search<'_> {
    fn scan(&mut self, text: &str) {
        let is_in_a_word = |c: char| c.is_alphanumeric() || "_-./".contains(c);
        for word in text
            .split(|c| !is_in_a_word(c))
            .filter(|word| word.contains(char::is_alphanumeric))
        {
            let is_the_systems = SYSTEM_FOLDERS
                .iter()
                .any(|system| Path::new(word).starts_with(system));
            if !is_the_systems && self.known_words.insert(word.to_owned()) {
                self.words.push(word.to_owned());
                self.found
                    .names
                    .extend((!word.contains(char::is_lowercase)).then(|| word.to_owned()));
            }
        }
    }

    /// A script can change its folder or its search path, so any word may be meant for any base.
    fn follow_every_word(&mut self) {
        loop {
            if let Some(file) = self.unread.pop_front() {
                let bytes = files::read(&file, LONGEST_SCANNED).unwrap_or_default();
                self.scan(str::from_utf8(&bytes).unwrap_or_default());
                file.parent().inspect(|folder| self.add_base(folder));
                continue;
            }
            let Some(base) = self
                .bases
                .iter_mut()
                .find(|base| base.words_tried < self.words.len())
            else {
                return;
            };
            let new = &self.words[std::mem::replace(&mut base.words_tried, self.words.len())..];
            let may_exist =
                |word: &&String| word.starts_with(['/', '.']) || base.stems.contains(stem(word));
            let (path, words): (_, Vec<_>) = (
                base.path.clone(),
                new.iter().filter(may_exist).cloned().collect(),
            );
            words.iter().for_each(|word| self.try_word(word, &path));
        }
    }

    fn add_base(&mut self, folder: &Path) {
        let is_new = |path: &PathBuf| self.bases.iter().all(|base| base.path != *path);
        let has_room = self.bases.len() < MOST_BASES;
        let path = folder
            .canonicalize()
            .ok()
            .filter(|path| has_room && is_new(path) && !self.is_left_out(path));
        let Some((entries, path)) = path.and_then(|path| Some((fs::read_dir(&path).ok()?, path)))
        else {
            return;
        };
        let names = entries
            .flatten()
            .take(MOST_ENTRIES)
            .map(|entry| entry.file_name());
        let stems = names
            .map(|name| stem(&name.to_string_lossy()).to_owned())
            .collect();
        self.bases.push(Base {
            path,
            stems,
            words_tried: 0,
        });
    }

    fn try_word(&mut self, word: &str, base: &Path) {
        // A script may put the name of its own folder in front of a slash.
        for path in [base.join(word), base.join(word.trim_start_matches('/'))] {
            self.add(&path, false);
            let is_the_users =
                |name: &str| !name.starts_with('.') && !NOT_THE_USERS.contains(&name);
            if path != Path::new(word)
                && path.is_dir()
                && path
                    .file_name()
                    .and_then(OsStr::to_str)
                    .is_some_and(is_the_users)
            {
                self.add_base(&path);
            }
        }
        let module = word.trim_start_matches('.').replace('.', "/");
        for (name, ending) in [word, &module]
            .into_iter()
            .flat_map(|name| IMPORT_ENDINGS.map(|ending| (name, ending)))
        {
            self.add(&base.join(format!("{name}{ending}")), true);
        }
        // An import of one module of a package can run any other.
        let package = module
            .split('/')
            .next()
            .filter(|_| !word.contains('/'))
            .map(|name| base.join(name));
        if let Some(package) = package.filter(|folder| folder.join("__init__.py").is_file()) {
            self.add_code_below(&package);
        }
    }

    /// Logs and sandlot's own output change with every run, and decide nothing.
    fn is_left_out(&self, path: &Path) -> bool {
        let in_the_output = path
            .strip_prefix(self.output)
            .ok()
            .and_then(|inside| inside.iter().next()?.to_str());
        in_the_output.is_some_and(is_ours) || path.extension().is_some_and(|ending| ending == "log")
    }

    fn add(&mut self, path: &Path, is_known_code: bool) {
        if self.found.files.len() >= MOST_FILES || !path.is_file() {
            return;
        }
        let Some(path) = path
            .canonicalize()
            .ok()
            .filter(|path| !self.is_left_out(path))
        else {
            return;
        };
        let is_code = is_known_code || is_code(&path);
        if !self.found.files.contains_key(&path) {
            self.unread.extend(is_code.then(|| path.clone()));
            self.found.files.insert(path, is_code);
        }
    }

    fn add_code_below(&mut self, root: &Path) {
        let (mut folders, mut room) = (VecDeque::from([root.to_owned()]), MOST_ENTRIES);
        if !self.walked.insert(root.to_owned()) {
            return;
        }
        while let Some(folder) = folders.pop_front().filter(|_| room > 0) {
            let entries = fs::read_dir(&folder)
                .into_iter()
                .flatten()
                .flatten()
                .take(room);
            let mut entries: Vec<_> = entries.collect();
            room -= entries.len();
            entries.sort_by_key(fs::DirEntry::file_name);
            for entry in entries {
                let name = entry.file_name().to_string_lossy().into_owned();
                if name.starts_with('.')
                    || NOT_THE_USERS.contains(&&*name)
                    || self.is_left_out(&entry.path())
                {
                    continue;
                } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders.push_back(entry.path());
                } else if has_a_code_ending(&entry.path()) {
                    self.add(&entry.path(), true);
                }
            }
        }
    }
}

/// A name up to its first dot or slash.
fn stem(name: &str) -> &str {
    name.split(['.', '/']).next().unwrap_or(name)
}

/// Whether sandlot writes something of this name at the top of an output folder.
fn is_ours(name: &str) -> bool {
    let reports = [
        marker::FILE,
        journal::FILE,
        SUMMARY_FILE,
        CUT_OFF,
        names::LOGS,
        "report.html",
        "standings.csv",
    ];
    name.starts_with("episode-")
        || reports.contains(&name)
        || names::all(0).iter().any(|ours| ours == name)
}

fn has_a_code_ending(path: &Path) -> bool {
    path.extension().is_some_and(|ending| {
        CODE_ENDINGS
            .iter()
            .any(|code| ending.eq_ignore_ascii_case(code))
    })
}

fn is_code(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    has_a_code_ending(path)
        || path
            .metadata()
            .is_ok_and(|file| file.permissions().mode() & 0o111 != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_command_imports_or_mentions_is_found_and_nothing_else() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        for (name, text) in [
            (
                "bot/main.py",
                "import helper\nfrom brain.net import think\nLEVEL = environ['LEVEL']",
            ),
            (
                "bot/helper.py",
                "weights = open('weights.json'); log = 'out/results.json'",
            ),
            ("bot/brain/net.py", ""),
            ("bot/other_policy.py", ""),
            ("weights.json", "notes.txt"),
            ("run.sh", "cd far && exec python3 start.py"),
            (
                "far/start.py",
                "sys.path.insert(0, 'lib'); import deep; join('models', 'w.bin')",
            ),
            ("far/lib/deep.py", ""),
            ("far/models/w.bin", ""),
            ("notes.txt", ""),
            ("out/results.json", ""),
        ] {
            files::create_dir(root.join(name).parent().unwrap()).unwrap();
            fs::write(root.join(name), text).unwrap();
        }
        let found = |command: &[&str]| {
            let command: Vec<_> = command.iter().map(|word| word.to_string()).collect();
            let sources = Sources::of(&command, &root, &root.join("out"));
            let names = sources
                .files
                .keys()
                .filter_map(|path| path.strip_prefix(&root).ok()?.to_str());
            (
                names.collect::<Vec<_>>().join(" "),
                sources.names.contains("LEVEL"),
            )
        };
        let imported = (
            "bot/brain/net.py bot/helper.py bot/main.py weights.json".to_owned(),
            true,
        );
        assert_eq!(found(&["python3", "bot/main.py"]), imported);
        assert_eq!(
            found(&["sh", "-c", "exec python3 bot/main.py --fast"]),
            imported
        );
        assert_eq!(found(&["python3", "-m", "bot.main"]), imported);
        assert_eq!(
            found(&["./run.sh"]).0,
            "far/lib/deep.py far/models/w.bin far/start.py run.sh"
        );
        assert!(
            found(&["uv", "run", "play"])
                .0
                .contains("bot/other_policy.py")
        );
        assert_eq!(found(&["installed-bot", "play"]).0, "");
    }
}
