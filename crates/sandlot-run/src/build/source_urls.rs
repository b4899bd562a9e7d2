//! Pinning a GitHub `source_url` to the commit that is being built.

use std::path::Path;
use std::process::Command;

/// `url` with its branch replaced by a commit, if it points into the checkout around `folder`.
pub fn pin(url: &str, folder: &Path) -> Option<String> {
    let git = |arguments: &[&str]| {
        let output = Command::new("git")
            .arg("-C")
            .arg(folder)
            .args(arguments)
            .output()
            .ok()?;
        output
            .status
            .success()
            .then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    let mut parts: Vec<&str> = url
        .strip_prefix("https://github.com/")?
        .split('/')
        .collect();
    let [owner, repository, "tree" | "blob", branch, ..] = parts[..] else {
        return None;
    };
    let origin = git(&["remote", "get-url", "origin"])?
        .to_lowercase()
        .replace(':', "/");
    let this = format!("github.com/{owner}/{repository}").to_lowercase();
    if sandlot_manifest::is_commit(branch)
        || !origin
            .trim_end_matches('/')
            .trim_end_matches(".git")
            .ends_with(&this)
    {
        return None;
    }
    let pushed = git(&[
        "rev-parse",
        "--verify",
        &format!("origin/{branch}^{{commit}}"),
    ]);
    let elsewhere =
        pushed.filter(|commit| git(&["merge-base", "--is-ancestor", commit, "HEAD"]).is_none());
    let commit = elsewhere.or_else(|| git(&["rev-parse", "HEAD"]))?;
    parts[3] = &commit;
    Some(format!("https://github.com/{}", parts.join("/")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs git"]
    fn only_branches_of_the_origin_are_pinned() {
        let checkout = tempfile::tempdir().unwrap();
        let url = "https://github.com/team/game/tree/main/players";
        assert_eq!(pin(url, checkout.path()), None);
        let script = "git init -q && git remote add origin git@github.com:Team/game.git && \
            git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a && git rev-parse HEAD";
        let head = Command::new("sh")
            .args(["-c", script])
            .current_dir(&checkout)
            .output()
            .unwrap();
        let pinned = url.replace("main", String::from_utf8(head.stdout).unwrap().trim());
        assert_eq!(pin(url, checkout.path()), Some(pinned.clone()));
        assert_eq!(pin(&pinned, checkout.path()), None);
        assert_eq!(
            pin("https://github.com/other/game/tree/main", checkout.path()),
            None
        );
    }
}
