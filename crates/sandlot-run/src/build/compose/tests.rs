use super::*;

/// Reads the first of these files, in an environment of these variables.
fn read_files(files: &[(&str, &str)], variables: &[(&str, &str)]) -> Result<Vec<Service>> {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        std::fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        std::fs::write(folder.path().join(name), content).unwrap();
    }
    let variable = |name: &str| Some(variables.iter().find(|pair| pair.0 == name)?.1.to_owned());
    let mut services = read_with(&Input::read(&folder.path().join(files[0].0))?, &variable)?;
    for service in &mut services {
        service.folder = service.folder.strip_prefix(&folder).unwrap().to_owned();
    }
    Ok(services)
}

fn read_one(source: &str, variables: &[(&str, &str)]) -> Result<Vec<Service>> {
    read_files(&[("compose.yaml", source)], variables)
}

fn names<'a>(services: impl IntoIterator<Item = &'a Service>) -> String {
    text::list(services.into_iter().map(|service| &service.name))
}

fn args(service: &Service) -> Vec<Option<&str>> {
    service
        .build
        .iter()
        .flat_map(|recipe| &recipe.args)
        .map(|(_, value)| value.as_deref())
        .collect()
}

#[test]
fn anchors_merges_and_variables_are_resolved() {
    let source = "
x-contexts:
  game: &context ${GAME_CONTEXT:-.}
x-common: &common
  platform: linux/amd64
services:
  my-game:
    <<: *common
    image: game:${TAG}
    build:
      context: *context
      dockerfile: game/Dockerfile
      target: final
      network: host
      no_cache: True
      args: {LEVEL: 3, PYTHON: 3.10, MODE: no, TAG: }
      additional_contexts: [engine=..]
  base: {image: 'base:1'}
  short: {image: short, build: players/short}
";
    let services = read_one(source, &[("TAG", "dev")]).unwrap();
    assert_eq!(services[0].placeholder(), "{{MY_GAME_IMAGE}}");
    insta::assert_debug_snapshot!(services);
}

#[test]
fn a_scalar_stays_the_text_that_was_typed() {
    let (huge, endless) = ("9".repeat(30), "9".repeat(400));
    let typed = [
        "0755",
        "0o17",
        "0x1F",
        "1.20",
        "1.",
        "-0",
        "+1",
        "1e3",
        "1e999",
        "1e-999",
        ".inf",
        ".NaN",
        "1_000",
        "12:30",
        "yes",
        "No",
        "TRUE",
        "2026-01-02",
        "18446744073709551616",
        &huge,
        &endless,
    ];
    for text in typed {
        let source = format!(
            "x-a: &a {{B: {text}}}\nservices:\n  a:\n    image: a\n    build:\n      tags: [{text}]\n      \
             args:\n        {text}: {text}\n        <<: *a\n"
        );
        let services = read_one(&source, &[]).unwrap();
        let recipe = services[0].build.as_ref().unwrap();
        assert_eq!(args(&services[0]), [Some(text); 2]);
        assert!(recipe.args.iter().any(|(name, _)| name == text), "{text}");
        assert_eq!(recipe.flags, [format!("--tag={text}")]);
    }
    let source =
        "services: {a: {image: a, build: {args: {X_A: ~, X_B: null, X_C: 'null', X_D: ''}}}}";
    assert_eq!(
        args(&read_one(source, &[]).unwrap()[0]),
        [None, None, Some("null"), Some("")]
    );
}

#[test]
fn an_env_file_is_read_as_compose_reads_it() {
    let env = r#"
BARE
OUTER=unused
BASE=base-${OUTER}
A=$BASE:1
B="${UNSET:-b} \$BASE"
C='$BASE it\'s'
D: from yaml
a.dotted-name=1
"#;
    let source = "services: {a: {image: a, build: {args: [A=$A, B=$B, C=$C, D=$D, E=$BARE]}}}";
    let services = read_files(
        &[("compose.yaml", source), (".env", env)],
        &[("OUTER", "o")],
    )
    .unwrap();
    assert_eq!(
        args(&services[0]),
        ["base-o:1", "b $BASE", "$BASE it's", "from yaml", ""].map(Some)
    );

    let error = read_files(&[("compose.yaml", source), (".env", "KEY=sk-1${2")], &[]).unwrap_err();
    assert!(error.message.contains(".env: the value of KEY") && !error.message.contains("sk-1"));
}

#[test]
fn a_tilde_is_the_home_folder_in_every_path() {
    let source = "
secrets: {key: {file: ~/key}}
services:
  a: {image: a, build: {context: ~/a, additional_contexts: {b: ~/b}, ssh: [c=~/c], secrets: [key]}}
";
    let recipe = read_one(source, &[("HOME", "/h")])
        .unwrap()
        .remove(0)
        .build
        .unwrap();
    assert_eq!(
        [&recipe.context, &recipe.additional_contexts[0].1],
        ["/h/a", "/h/b"]
    );
    assert_eq!(recipe.flags, ["--ssh=c=/h/c", "--secret=id=key,src=/h/key"]);
}

#[test]
fn a_service_comes_after_all_that_it_needs() {
    let source = "
services:
  top: {image: t, build: {additional_contexts: {m: 'service:middle'}}}
  middle: {image: m, build: {additional_contexts: {b: 'service:base'}}}
  base: {image: b, depends_on: {root: {condition: service_started}}}
  root: {image: r}
";
    assert_eq!(
        names(&read_one(source, &[]).unwrap()),
        "root, base, middle, top"
    );
}

#[test]
fn a_profile_leaves_out_only_what_nothing_needs() {
    let source = "
services:
  game: {image: g}
  base: {image: b, profiles: [tools]}
  bot: {image: bot, profiles: [bots], depends_on: [base]}
  debugger: {build: ., profiles: [debug]}
";
    let built = |profiles: &str, used: &str| {
        let services = read_one(source, &[("COMPOSE_PROFILES", profiles)]).unwrap();
        names(wanted(&services, |image| image == used))
    };
    assert_eq!(built("", "g"), "game");
    assert_eq!(built("other, tools", "g"), "game, base");
    assert_eq!(built("", "bot"), "game, base, bot");
}

#[test]
fn an_included_file_has_its_own_folder_and_variables() {
    let files = [
        (
            "compose.yaml",
            "include: [bots/compose.yaml, {path: x/c.yml, project_directory: y, env_file: e}]",
        ),
        (".env", "OUTER=outer"),
        ("bots/compose.yaml", "services: {bot: {image: $OUTER-$OWN}}"),
        ("bots/.env", "OUTER=unused\nOWN=own"),
        (
            "x/c.yml",
            "{include: [../bots/compose.yaml], services: {game: {image: $OWN}}}",
        ),
        ("y/unused", ""),
        ("e", "OWN=named"),
    ];
    let services = read_files(&files, &[]).unwrap();
    let found: Vec<_> = services
        .iter()
        .map(|service| (&*service.image, &*service.folder))
        .collect();
    assert_eq!(
        found,
        [("outer-own", Path::new("bots")), ("named", Path::new("y"))]
    );
}

#[test]
fn the_default_platform_is_for_services_that_name_none() {
    let source = "services: {a: {image: a}, b: {image: b, platform: linux/arm64}}";
    let services = read_one(source, &[("DOCKER_DEFAULT_PLATFORM", "linux/amd64")]).unwrap();
    let platforms: Vec<_> = services
        .iter()
        .map(|service| service.platform.as_deref())
        .collect();
    assert_eq!(platforms, [Some("linux/amd64"), Some("linux/arm64")]);
}

#[test]
fn each_usual_name_is_found_in_composes_order() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(find_in(folder.path()), folder.path().join("compose.yaml"));
    for name in [
        "docker-compose.yaml",
        "docker-compose.yml",
        "compose.yml",
        "compose.yaml",
    ] {
        std::fs::write(folder.path().join(name), "").unwrap();
        assert_eq!(find_in(folder.path()), folder.path().join(name));
    }
}

#[test]
fn mistakes_are_named() {
    for (source, words) in [
        (
            "services: {a: {build: .}}",
            "services.a: needs an `image`, the name that its image is to get",
        ),
        (
            "services: {a: {image: a, build: {dockerfle: x}}}",
            "did you mean `dockerfile`?",
        ),
        ("services:\n  a:\n    image: [", "line 3"),
        ("", "it has no `services`"),
        (
            "services: {a: {image: a, depends_on: [a]}}",
            "wait for one another: a",
        ),
        (
            "services: {a: {image: a, build: {additional_contexts: ['b=service:b']}}}",
            "no service `b`",
        ),
        ("include: [absent.yaml]", "absent.yaml"),
        ("include: a.yaml", "must be a list"),
        ("include: [{path: [a, b]}]", "include[0]: needs one `path`"),
        (
            "include: ['oci://r.example/a']",
            "only files on this machine",
        ),
        (
            "{include: [compose.yaml], services: {a: {image: a}}}",
            "services.a: another file defines it",
        ),
    ] {
        let error = read_one(source, &[]).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn an_alias_bomb_is_refused() {
    let mut source = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..12 {
        let aliases = text::list(vec![format!("*a{}", level - 1); 9]);
        source += &format!("a{level}: &a{level} [{aliases}]\n");
    }
    assert!(read_one(&(source + "services: {a: {image: a}}"), &[]).is_err());
}
