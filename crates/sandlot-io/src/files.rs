//! Reading files as people save them, and writing files that are whole or absent.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8};
use sandlot_base::error::{AtPath, Error, Result};
use sandlot_base::text;
use walkdir::WalkDir;

/// The most that a file written by a person may hold: a manifest, a compose file, a `.env`.
pub const TEXT_LIMIT: u64 = 8 << 20;

/// The whole of a file, or an error if it holds more than `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let over_limit = || too_large(&path.display().to_string(), limit);
    let file = File::open(path).at("read", path)?;
    if file.metadata().is_ok_and(|metadata| metadata.len() > limit) {
        return Err(over_limit());
    }
    // A pipe or a device has no length, so only reading shows its size.
    read_within(file, limit)
        .at("read", path)?
        .ok_or_else(over_limit)
}

/// All that `source` gives, or `None` if that is more than `limit` bytes.
fn read_within(source: impl Read, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    let size = source
        .take(limit.saturating_add(1))
        .read_to_end(&mut bytes)?;
    Ok(if size as u64 <= limit {
        Some(bytes)
    } else {
        None
    })
}

/// The error for a file or a download that holds more than `limit` bytes.
pub fn too_large(name: &str, limit: u64) -> Error {
    let limit = text::bytes(limit);
    Error::input(format!("{name} is larger than the limit of {limit}"))
        .hint("check that it is the right file")
}

/// Reads a file of at most [`TEXT_LIMIT`] bytes, and [decodes](decode) it.
pub fn read_text(path: &Path) -> Result<String> {
    decode(&path.display().to_string(), &read(path, TEXT_LIMIT)?)
}

/// Turns bytes into text: UTF-8 with or without a byte order mark, or UTF-16 with one, as
/// PowerShell writes it. Anything else is an error, which calls the bytes `name`.
pub fn decode(name: &str, bytes: &[u8]) -> Result<String> {
    let (text, encoding, is_malformed) = UTF_8.decode(bytes);
    if !is_malformed {
        return Ok(text.into_owned());
    }
    let message = if encoding == UTF_8 {
        let valid = &bytes[..Encoding::utf8_valid_up_to(bytes)];
        let line = memchr::memchr_iter(b'\n', valid).count() + 1;
        format!("{name}:{line}: this line is not UTF-8 text")
    } else {
        format!("{name} is not valid UTF-16")
    };
    Err(Error::input(message).hint("save the file as UTF-8"))
}

/// The content of gzip or zlib data, if that is what `bytes` are and it stays within `limit`.
pub fn decompressed(bytes: &[u8], limit: u64) -> Option<Vec<u8>> {
    let content = match bytes {
        [0x1f, 0x8b, ..] => read_within(flate2::read::MultiGzDecoder::new(bytes), limit),
        [0x78, ..] => read_within(flate2::read::ZlibDecoder::new(bytes), limit),
        _ => return None,
    };
    content.ok()?
}

/// Compresses at the default level. The header holds no time, so equal input gives equal output.
pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    // Reading from memory cannot fail.
    let _ = flate2::read::GzEncoder::new(bytes, Default::default()).read_to_end(&mut packed);
    packed
}

/// Whether a name ends in `.json`, in any case, since Windows and macOS ignore case in names.
pub fn is_json(name: impl AsRef<Path>) -> bool {
    name.as_ref()
        .extension()
        .is_some_and(|ending| ending.eq_ignore_ascii_case("json"))
}

/// Any text as one harmless part of a path: at most 60 characters, with `_` for a leading dot and
/// for each character that could mean something to a shell or a file system.
pub fn safe_name(name: &str) -> String {
    let mut safe = String::new();
    for c in name.chars().take(60) {
        let is_inner_dot = c == '.' && !safe.is_empty();
        let is_plain = c.is_alphanumeric() || c == '-' || is_inner_dot;
        safe.push(if is_plain { c } else { '_' });
    }
    safe
}

/// Writes beside `path` and renames, so that a reader never sees half a file. It does not sync.
pub fn write_atomic(path: &Path, bytes: &[u8]) -> Result<()> {
    write_atomic_with(path, |mut file| file.write_all(bytes).at("write", path))
}

/// The same for a file that `fill` writes bit by bit. If that fails, `path` stays as it was.
pub fn write_atomic_with<T>(path: &Path, fill: impl FnOnce(&File) -> Result<T>) -> Result<T> {
    let folder = path.parent().unwrap_or(path);
    // Opening the file here gives it the usual mode, where `tempfile` would make it private. It
    // also keeps the temporary name out of error messages.
    let draft = tempfile::Builder::new()
        .suffix(".part")
        .make_in(folder, |draft| File::create_new(draft))
        .at("write", path)?;
    let filled = fill(draft.as_file())?;
    let renamed = draft.persist(path).map_err(io::Error::from);
    renamed.at("write", path).map(|_| filled)
}

/// Raises the limit on open files toward `wanted`, as far as the system allows, and gives the limit
/// that then holds.
pub fn allow_open_files(wanted: u64) -> u64 {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(wanted);
    if current.is_some_and(|current| current < wanted) {
        let raised = Rlimit {
            current: Some(wanted),
            maximum,
        };
        // A refusal shows in the limit that is read back.
        let _ = setrlimit(Resource::Nofile, raised);
    }
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// Creates a folder and those above it, unless they exist.
pub fn create_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).at("create the folder", path)
}

/// `path` from the current folder. It need not exist, and links are not resolved.
pub fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).at("find", path)
}

/// The path in a `file://` URI, or the text itself if it is no URI.
pub fn path_of_uri(uri: &str) -> Result<PathBuf> {
    if !uri.contains("://") {
        return Ok(uri.into());
    }
    if let Ok(url) = url::Url::parse(uri)
        && url.scheme() == "file"
        && let Ok(path) = url.to_file_path()
    {
        return Ok(path);
    }
    Err(Error::input(format!("`{uri}` does not name a local file"))
        .hint("write it as file:///absolute/path"))
}

/// A `file://` URI for an absolute path.
pub fn uri_of_path(path: &Path) -> String {
    url::Url::from_file_path(path).map_or_else(|()| path.display().to_string(), String::from)
}

/// Every file below the folder `root` as a relative path, sorted. A symbolic link below `root` is
/// an error, and is never followed.
pub fn walk(root: &Path) -> Result<Vec<PathBuf>> {
    // With a final slash, a root that is not a folder is an error and not an empty list.
    let root = root.join("");
    let mut files = Vec::new();
    for entry in WalkDir::new(&root).min_depth(1) {
        let entry = entry.map_err(|error| cannot_list(&root, &error))?;
        let path = entry.path();
        if entry.file_type().is_file() {
            files.push(path.strip_prefix(&root).unwrap_or(path).to_owned());
        } else if !entry.file_type().is_dir() {
            return Err(
                Error::input(format!("{} is not a plain file", path.display()))
                    .hint("replace symbolic links with copies"),
            );
        }
    }
    files.sort();
    Ok(files)
}

fn cannot_list(root: &Path, error: &walkdir::Error) -> Error {
    let folder = error.path().unwrap_or(root);
    match error.io_error() {
        Some(cause) => Error::io("list", folder, cause),
        None => Error::machine(format!("cannot list {}", folder.display())).cause(error),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn byte_order_marks_are_not_content() {
        for bytes in [
            &b"\xef\xbb\xbf{}"[..],
            b"\xff\xfe{\0}\0",
            b"\xfe\xff\0{\0}",
            b"{}",
        ] {
            assert_eq!(decode("f", bytes).unwrap(), "{}");
        }
        assert_eq!(
            decode("f", b"a\n\xe9").unwrap_err().message,
            "f:2: this line is not UTF-8 text"
        );
    }

    #[test]
    fn damaged_utf16_is_refused() {
        let odd_last_byte = &b"\xff\xfe{\0}\0\n"[..];
        let half_a_pair = b"\xfe\xff\xd8\x00\0a";
        for bytes in [odd_last_byte, half_a_pair] {
            assert_eq!(
                decode("f", bytes).unwrap_err().message,
                "f is not valid UTF-16"
            );
        }
    }

    #[test]
    fn the_faulty_line_is_found_after_a_mark_and_a_real_replacement_character() {
        let bytes = ["\u{feff}\u{fffd}\n\n".as_bytes(), b"\xe9"].concat();
        assert_eq!(
            decode("f", &bytes).unwrap_err().message,
            "f:3: this line is not UTF-8 text"
        );
    }

    #[test]
    fn an_atomic_write_has_the_usual_mode_and_leaves_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        fs::write(path("plain"), "").unwrap();
        write_atomic(&path("atomic"), b"old").unwrap();
        write_atomic(&path("atomic"), b"new").unwrap();
        assert_eq!(fs::read(path("atomic")).unwrap(), b"new");
        let mode = |name| fs::metadata(path(name)).unwrap().permissions();
        assert_eq!(mode("atomic"), mode("plain"));

        fs::create_dir(path("folder")).unwrap();
        assert!(write_atomic(&path("folder"), b"").is_err());
        let error = write_atomic(&path("absent/file"), b"").unwrap_err();
        assert_eq!(error.causes, ["No such file or directory (os error 2)"]);
        assert_eq!(
            walk(folder.path()).unwrap(),
            ["atomic", "plain"].map(Path::new)
        );
    }

    #[test]
    fn a_walk_starts_at_a_folder_or_a_link_to_one_and_follows_no_link_below() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        create_dir(&path("root/a")).unwrap();
        fs::write(path("root/b"), "").unwrap();
        fs::write(path("root/a/c"), "").unwrap();
        symlink("root", path("link")).unwrap();
        assert_eq!(walk(&path("link")).unwrap(), ["a/c", "b"].map(Path::new));

        let message = |name| walk(&path(name)).unwrap_err().message;
        assert!(message("").ends_with("link is not a plain file"));
        assert!(message("root/b").starts_with("cannot list"));
        assert!(message("absent").starts_with("cannot list"));
    }

    #[test]
    fn an_endless_file_is_refused() {
        let error = read(Path::new("/dev/zero"), 1024).unwrap_err();
        assert_eq!(error.message, "/dev/zero is larger than the limit of 1 KiB");
    }

    #[test]
    fn odd_paths_survive_a_uri() {
        let path = Path::new("/tmp/a b/100%#é");
        assert_eq!(path_of_uri(&uri_of_path(path)).unwrap(), path);
    }
}
