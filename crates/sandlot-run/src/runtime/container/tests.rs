use sandlot_base::json;
use sandlot_manifest::Resources;
use serde_json::{Value, json};

use super::*;
use crate::runtime::sweep::{Leftovers, Whose};
use crate::runtime::{Log, Program, Wiring, owner};

/// The request that would create a container of our own image, on an engine that gives this `info`.
async fn request_to(info: Value) -> Value {
    let engine = Engine::stand_in(info, &[]).await;
    let image = Image {
        is_ours: true,
        ..Image::unseen("sandlot")
    };
    let limits = Resources::default().limits("").unwrap();
    let network = Network {
        name: "none".to_owned(),
        our_address: None,
        is_closed: true,
    };
    let program = Program::Container {
        image: image.clone().into(),
        run: Vec::new(),
        limits,
    };
    let scratch = tempfile::tempdir().unwrap();
    let log = Log::append_to(&scratch.path().join("log")).unwrap();
    let job = ProgramRun {
        name: "game".to_owned(),
        program: &program,
        env: Vec::new(),
        folder: Folder {
            host: "/out/work".into(),
            inside: "/coworld",
            read_only: false,
        },
        wiring: Wiring::None,
        trust: Trust::Usual,
        reusable: None,
        ports: Vec::new(),
        stdout: log.writer(&Default::default(), None),
        stderr: log.writer(&Default::default(), None),
    };
    let container = Container {
        engine: &engine,
        network: &network,
        image: &image,
        run: &[],
        limits: &limits,
    };
    json::value(&container.body(&job))
}

#[tokio::test]
async fn a_plain_engine_gets_a_plain_mount_a_cpu_limit_and_our_user() {
    let request =
        request_to(json!({"CpuCfsQuota": true, "SecurityOptions": ["name=seccomp"]})).await;
    assert_eq!(request["HostConfig"]["Mounts"][0]["Source"], "/out/work");
    assert_eq!(request["HostConfig"]["NanoCpus"], 1_000_000_000);
    assert!(request["User"].is_string() && request["HostConfig"]["Binds"].is_null());
}

#[tokio::test]
async fn with_selinux_a_folder_is_labelled_for_containers() {
    let request = request_to(json!({"SecurityOptions": ["name=selinux"]})).await;
    assert_eq!(
        request["HostConfig"]["Binds"],
        json!(["/out/work:/coworld:rw,z"])
    );
    assert_eq!(request["HostConfig"]["Mounts"], Value::Null);
}

#[tokio::test]
async fn a_rootless_engine_gets_no_user_and_no_limit_that_it_would_refuse() {
    let info =
        json!({"CpuCfsQuota": false, "MemoryLimit": true, "SecurityOptions": ["name=rootless"]});
    let request = request_to(info.clone()).await;
    assert_eq!(
        [&request["User"], &request["HostConfig"]["NanoCpus"]],
        [&Value::Null; 2]
    );
    assert!(request["HostConfig"]["Memory"].is_number());
    let warning = Engine::stand_in(info, &[])
        .await
        .features
        .missing_limits()
        .unwrap();
    assert!(
        warning.starts_with("the engine cannot limit CPU,"),
        "{warning}"
    );
}

#[tokio::test]
async fn states_that_only_podman_has_are_read() {
    for state in ["stopped", "configured", "initialized"] {
        let answers = [
            (
                "/containers/c/json",
                json!({"State": {"Status": state, "Running": false, "ExitCode": 3}}),
            ),
            (
                "/containers/json",
                json!([{"Id": "c", "State": state, "Labels": {owner::LABEL: "a"}}]),
            ),
            ("/networks", json!([])),
            ("/images/json", json!([])),
        ];
        let engine = Engine::stand_in(json!({}), &answers).await;
        assert_eq!(ended(&engine, "c", 0).await, Ending::Status(3));
        assert_eq!(
            Leftovers::find(&engine, Whose::Anyone)
                .await
                .unwrap()
                .containers,
            ["c"]
        );
    }
}
