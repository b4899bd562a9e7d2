use super::*;

fn policy(name: &str, secret: &str) -> NewPolicy {
    let artifact = Artifact::Bundled {
        game: "g".into(),
        player: "p".into(),
    };
    let spec = Spec {
        artifact,
        env: Default::default(),
        tags: Default::default(),
        resources: None,
        startup: None,
    };
    let secrets = Secrets::from([("KEY".to_owned(), secret.to_owned())]);
    NewPolicy {
        id: NewPolicy::new_id().unwrap(),
        name: name.to_owned(),
        spec,
        file: None,
        secrets,
    }
}

#[test]
fn a_secret_opens_only_for_the_version_and_the_name_that_it_was_given_to() {
    let home = tempfile::tempdir().unwrap();
    let store = Store::open(home.path(), None, MIGRATIONS).unwrap();
    let [first, second, third] = ["one", "two", "three"]
        .map(|secret| store.add(LOCAL_OWNER, &policy("bot", secret)).unwrap());
    let steal = "UPDATE secrets SET sealed = (SELECT sealed FROM secrets WHERE policy = ?1) WHERE policy = ?2";
    store
        .database
        .execute(steal, [&first.id, &second.id])
        .unwrap();
    store
        .database
        .execute(
            "UPDATE secrets SET name = 'OTHER' WHERE policy = ?",
            [&third.id],
        )
        .unwrap();
    assert_eq!(store.secrets(&first).unwrap()["KEY"], "one");
    assert!([second, third].iter().all(|policy| {
        store
            .secrets(policy)
            .unwrap_err()
            .message
            .contains("damaged")
    }));
}

#[test]
fn an_older_store_is_migrated_whole_or_not_at_all_and_a_newer_one_is_left_alone() {
    let home = tempfile::tempdir().unwrap();
    let open = |later: &[&str]| Store::open(home.path(), None, &[MIGRATIONS, later].concat());
    let added = open(&[])
        .unwrap()
        .add(LOCAL_OWNER, &policy("bot", "one"))
        .unwrap();
    assert!(open(&["CREATE TABLE later (x);", "nonsense;"]).is_err());
    assert_eq!(
        open(&["CREATE TABLE later (x);"])
            .unwrap()
            .secrets(&added)
            .unwrap()["KEY"],
        "one"
    );
    assert!(
        open(&[])
            .err()
            .unwrap()
            .message
            .starts_with("a newer sandlot")
    );
}

#[test]
fn names_and_versions_are_read_in_every_spelling() {
    let read = |word| {
        PolicyName::parse(word)
            .ok()
            .map(|found| (found.name, found.version))
    };
    for (word, name, version) in [
        ("bot", "bot", None),
        ("bot:v3", "bot", Some(3)),
        ("policy:bot:3", "bot", Some(3)),
        ("policy:v2", "policy", Some(2)),
    ] {
        assert_eq!(read(word), Some((name.to_owned(), version)));
    }
    assert_eq!(read("bot:latest"), None);
}

#[test]
fn the_secret_in_the_first_releases_store_opens() {
    let (home, sample) = (
        tempfile::tempdir().unwrap(),
        include_bytes!("../../../../tests/data/0.1.0/home/store.sqlite"),
    );
    std::fs::write(home.path().join(FILE), sample).unwrap();
    let key = Some("the key of the sample store, and of no other".to_owned());
    let store = Store::open(home.path(), key, MIGRATIONS).unwrap();
    let kept = store.policies(None).unwrap().remove(0);
    assert_eq!(
        store.secrets(&kept).unwrap()["API_KEY"],
        "not-a-real-secret"
    );
}

#[test]
fn a_commit_asks_for_the_strongest_sync() {
    let home = tempfile::tempdir().unwrap();
    let store = Store::at(home.path()).unwrap();
    assert_eq!(store.one::<i64>("PRAGMA fullfsync", []).unwrap(), Some(1));
}
