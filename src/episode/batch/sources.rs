//! The files and inherited variables that a command on this machine may depend on.
//!
//! Nothing declares them, so they are found by name: the files that the command names, and then
//! whatever those mention or import in turn. Installed packages are not followed.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use crate::util::files;

const MOST_FILES: usize = 2000;
/// Of a folder's entries, the most that are looked at.
const MOST_ENTRIES: usize = 20_000;
const LONGEST_SCANNED: u64 = 1 << 20;
const CODE_ENDINGS: [&str; 22] = [
    "py", "sh", "bash", "js", "mjs", "cjs", "ts", "rb", "lua", "pl", "jl", "r", "rs", "go", "nim",
    "java", "kt", "c", "cpp", "h", "so", "wasm",
];
/// What an import may leave off a file's name.
const IMPORT_ENDINGS: [&str; 9] =
    [".py", "/__init__.py", "/__main__.py", ".js", ".mjs", ".ts", "/index.js", ".rb", ".lua"];
const NOT_THE_USERS: [&str; 6] =
    ["target", "node_modules", "venv", "site-packages", "__pycache__", "dist"];
const SYSTEM_FOLDERS: [&str; 9] =
    ["/bin", "/dev", "/etc", "/lib", "/proc", "/run", "/sbin", "/sys", "/usr"];

#[derive(Default)]
pub struct Sources {
    /// Each file, and whether it is code. Any other may be one that the program itself writes.
    pub files: BTreeMap<PathBuf, bool>,
    /// Every word in the code that could be the name of a variable.
    pub names: BTreeSet<String>,
}

struct Search<'a> {
    folder: &'a Path,
    output: &'a Path,
    found: Sources,
    unread: VecDeque<PathBuf>,
    tried: BTreeSet<PathBuf>,
    walked: BTreeSet<PathBuf>,
}

impl Sources {
    /// `folder` is where the command runs. Nothing in `output` is a source.
    pub fn of(command: &[String], folder: &Path, output: &Path) -> Self {
        let (found, unread, tried, walked) = Default::default();
        let mut search = Search { folder, output, found, unread, tried, walked };
        let Some((program, arguments)) = command.split_first() else { return search.found };
        for word in arguments.iter().chain([program].into_iter().filter(|name| name.contains('/')))
        {
            search.add(&folder.join(word), word == program);
            search.scan(word, folder);
        }
        // A launcher such as `cargo run` names no file, and finds its project by itself.
        if search.found.files.is_empty() {
            search.add_code_below(folder);
        }
        while let Some(file) = search.unread.pop_front() {
            let text = files::read(&file, LONGEST_SCANNED)
                .ok()
                .and_then(|bytes| String::from_utf8(bytes).ok());
            search.scan(&text.unwrap_or_default(), file.parent().unwrap_or(folder));
        }
        let path = std::env::var_os("PATH").filter(|_| !program.contains('/')).unwrap_or_default();
        let installed = std::env::split_paths(&path)
            .map(|folder| folder.join(program))
            .find(|file| file.is_file());
        search
            .found
            .files
            .extend(installed.and_then(|file| file.canonicalize().ok()).map(|file| (file, true)));
        search.found
    }
}

impl Search<'_> {
    fn scan(&mut self, text: &str, beside: &Path) {
        let is_in_a_word = |c: char| c.is_alphanumeric() || "_-./".contains(c);
        let words: BTreeSet<_> = text.split(|c| !is_in_a_word(c)).collect();
        for word in words.into_iter().filter(|word| word.contains(char::is_alphanumeric)) {
            if !word.contains(|c: char| c.is_lowercase()) {
                self.found.names.insert(word.to_owned());
            }
            if SYSTEM_FOLDERS.iter().any(|system| Path::new(word).starts_with(system)) {
                continue;
            }
            for base in
                BTreeSet::from([beside, self.folder, &self.folder.join("src")].map(Path::to_owned))
            {
                self.try_word(word, &base);
            }
        }
    }

    fn try_word(&mut self, word: &str, base: &Path) {
        if !self.tried.insert(base.join(word)) {
            return;
        }
        self.add(&base.join(word), false);
        // A script may put the name of its own folder in front.
        self.add(&base.join(word.trim_start_matches('/')), false);
        let module = word.trim_start_matches('.').replace('.', "/");
        for (name, ending) in
            [word, &module].into_iter().flat_map(|name| IMPORT_ENDINGS.map(|ending| (name, ending)))
        {
            self.add(&base.join(format!("{name}{ending}")), true);
        }
        // An import of one module of a package can run any other.
        let package =
            module.split('/').next().filter(|_| !word.contains('/')).map(|name| base.join(name));
        if let Some(package) = package.filter(|folder| folder.join("__init__.py").is_file()) {
            self.add_code_below(&package);
        }
    }

    fn add(&mut self, path: &Path, is_known_code: bool) {
        if self.found.files.len() >= MOST_FILES || !path.is_file() {
            return;
        }
        let Some(path) = path.canonicalize().ok().filter(|path| !path.starts_with(self.output))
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
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten().take(room);
            let mut entries: Vec<_> = entries.collect();
            room -= entries.len();
            entries.sort_by_key(fs::DirEntry::file_name);
            for entry in entries {
                let name = entry.file_name().to_string_lossy().into_owned();
                if name.starts_with('.')
                    || NOT_THE_USERS.contains(&&*name)
                    || entry.path() == self.output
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

fn has_a_code_ending(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| CODE_ENDINGS.iter().any(|code| ending.eq_ignore_ascii_case(code)))
}

fn is_code(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    has_a_code_ending(path)
        || path.metadata().is_ok_and(|file| file.permissions().mode() & 0o111 != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_command_imports_or_mentions_is_found_and_nothing_else() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        for (name, text) in [
            ("bot/main.py", "import helper\nfrom brain.net import think\nLEVEL = environ['LEVEL']"),
            ("bot/helper.py", "weights = open('weights.json'); log = 'out/results.json'"),
            ("bot/brain/net.py", ""),
            ("bot/other_policy.py", ""),
            ("weights.json", "notes.txt"),
            ("notes.txt", ""),
            ("out/results.json", ""),
        ] {
            files::create_dir(root.join(name).parent().unwrap()).unwrap();
            fs::write(root.join(name), text).unwrap();
        }
        let found = |command: &[&str]| {
            let command: Vec<_> = command.iter().map(|word| word.to_string()).collect();
            let sources = Sources::of(&command, &root, &root.join("out"));
            let names =
                sources.files.keys().filter_map(|path| path.strip_prefix(&root).ok()?.to_str());
            (names.collect::<Vec<_>>().join(" "), sources.names.contains("LEVEL"))
        };
        let imported = ("bot/brain/net.py bot/helper.py bot/main.py weights.json".to_owned(), true);
        assert_eq!(found(&["python3", "bot/main.py"]), imported);
        assert_eq!(found(&["sh", "-c", "exec python3 bot/main.py --fast"]), imported);
        assert_eq!(found(&["python3", "-m", "bot.main"]), imported);
        assert!(found(&["uv", "run", "play"]).0.ends_with("bot/other_policy.py weights.json"));
    }
}
