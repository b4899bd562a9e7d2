//! Reading files as people save them, and writing files that are whole or absent.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use sandlot_base::error::{AtPath, Error, Result};
use sandlot_base::text;

/// The most that a file written by a person may hold: a manifest, a compose file, a `.env`.
pub const TEXT_LIMIT: u64 = 8 << 20;

pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let (file, mut bytes) = (File::open(path).at("read", path)?, Vec::new());
    // A pipe or a device has no length, so only reading shows its size.
    if file.metadata().is_ok_and(|file| file.len() > limit)
        || file
            .take(limit + 1)
            .read_to_end(&mut bytes)
            .at("read", path)? as u64
            > limit
    {
        return Err(too_large(&path.display().to_string(), limit));
    }
    Ok(bytes)
}

pub fn too_large(name: &str, limit: u64) -> Error {
    Error::input(format!(
        "{name} is larger than the limit of {}",
        text::bytes(limit)
    ))
    .hint("check that it is the right file")
}

pub fn read_text(path: &Path) -> Result<String> {
    decode(&path.display().to_string(), &read(path, TEXT_LIMIT)?)
}

/// UTF-8 with or without a byte order mark, or UTF-16 with one, as PowerShell writes it.
pub fn decode(name: &str, bytes: &[u8]) -> Result<String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units).map_err(|_| format!("{name} is not valid UTF-16"))
    };
    let utf8 = |bytes: &[u8]| {
        str::from_utf8(bytes).map(str::to_owned).map_err(|error| {
            let line = memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count() + 1;
            format!("{name}:{line}: this line is not UTF-8 text")
        })
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => utf8(rest),
    }
    .map_err(|message| Error::input(message).hint("save the file as UTF-8"))
}

/// The content of gzip or zlib data, if that is what `bytes` are and it stays within `limit`.
pub fn decompressed(bytes: &[u8], limit: u64) -> Option<Vec<u8>> {
    let decoder: Box<dyn Read> = match bytes {
        [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(bytes)),
        [0x78, ..] => Box::new(flate2::read::ZlibDecoder::new(bytes)),
        _ => return None,
    };
    let mut content = Vec::new();
    decoder
        .take(limit + 1)
        .read_to_end(&mut content)
        .ok()
        .filter(|&size| size as u64 <= limit)
        .map(|_| content)
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    // Reading from memory cannot fail.
    let _ = flate2::read::GzEncoder::new(bytes, Default::default()).read_to_end(&mut packed);
    packed
}

/// By its name. Windows and macOS do not care about the case of that, so their users do not.
pub fn is_json(name: impl AsRef<Path>) -> bool {
    name.as_ref()
        .extension()
        .is_some_and(|ending| ending.eq_ignore_ascii_case("json"))
}

/// Someone's text as one harmless part of a path.
pub fn safe_name(name: &str) -> String {
    let is_plain = |(index, c): (usize, char)| {
        c.is_alphanumeric() || "-_".contains(c) || c == '.' && index > 0
    };
    name.chars()
        .take(60)
        .enumerate()
        .map(|place| if is_plain(place) { place.1 } else { '_' })
        .collect()
}

/// Writes beside `path` and renames, so that a reader never sees half a file.
pub fn write_atomic(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut draft = path.as_os_str().to_owned();
    draft.push(format!(".{}.part", std::process::id()));
    let written = fs::write(&draft, bytes).and_then(|()| fs::rename(&draft, path));
    if written.is_err() {
        let _ = fs::remove_file(&draft);
    }
    written.at("write", path)
}

/// Raises the limit on open files toward `wanted`, as far as the system allows, and gives the limit.
pub fn allow_open_files(wanted: u64) -> u64 {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(wanted);
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: Some(wanted),
                maximum,
            },
        );
    }
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

pub fn create_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).at("create the folder", path)
}

pub fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).at("find", path)
}

/// The path in a `file://` URI, or the text itself if it is no URI.
pub fn path_of_uri(uri: &str) -> Result<PathBuf> {
    if !uri.contains("://") {
        return Ok(uri.into());
    }
    url::Url::parse(uri)
        .ok()
        .filter(|url| url.scheme() == "file")
        .and_then(|url| url.to_file_path().ok())
        .ok_or_else(|| {
            Error::input(format!("`{uri}` does not name a local file"))
                .hint("write it as file:///absolute/path")
        })
}

/// A `file://` URI for an absolute path.
pub fn uri_of_path(path: &Path) -> String {
    url::Url::from_file_path(path).map_or_else(|()| path.display().to_string(), String::from)
}

/// Every file below `root` as a relative path, sorted. A symbolic link is an error.
pub fn walk(root: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        let full = root.join(&folder);
        for entry in fs::read_dir(&full).at("list", &full)? {
            let entry = entry.at("list", &full)?;
            let kind = entry.file_type().at("read", &entry.path())?;
            if kind.is_dir() {
                folders.push(folder.join(entry.file_name()));
            } else if kind.is_file() {
                files.push(folder.join(entry.file_name()));
            } else {
                let path = entry.path();
                return Err(
                    Error::input(format!("{} is not a plain file", path.display()))
                        .hint("replace symbolic links with copies"),
                );
            }
        }
    }
    files.sort();
    Ok(files)
}

#[cfg(test)]
mod tests {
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
