//! A hub in a pod, as `deploy/hub.yaml` has it, that plays on its own cluster.

use serde_json::{Value, json};

use super::*;
use crate::hub_loop::{request, with};
use crate::support::hub::text;

/// The node pulls from loopback without TLS, so a port of it is led to the hub.
const ADDRESS: &str = "http://localhost:18080";

impl Tenant {
    fn deploy_a_hub(&self) {
        let doctor = self.start("doctor").finish().stdout;
        let own_image = doctor
            .split_whitespace()
            .find(|word| word.starts_with("sandlot:bin-"))
            .unwrap();
        let volume = |name: &str, mode: &str| {
            self.sandbox.write(&format!("{name}/.keep"), "");
            let spec = json!({
                "capacity": {"storage": "100Gi"},
                "accessModes": [mode],
                "hostPath": {"path": self.sandbox.path(name)},
                "claimRef": {"namespace": self.namespace, "name": name},
            });
            json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec})
        };
        let volumes = [
            volume("sandlot-home", "ReadWriteOnce"),
            volume("sandlot-episodes", "ReadWriteMany"),
        ];
        // This cluster has no kube-proxy, so the hub is told the API server's own address.
        let api = "- { name: KUBERNETES_SERVICE_HOST, value: 10.88.0.1 }\n            - { name: KUBERNETES_SERVICE_PORT, value: '6443' }";
        let hub = self
            .sandbox
            .read(&format!("{ROOT}/deploy/hub.yaml"))
            .replace("registry.example/team/sandlot:0.1.0", own_image)
            .replace("https://hub.example.org", ADDRESS)
            .replace("--jobs=8", "--max-memory=200Mi")
            .replace(
                "- { name: SANDLOT_HOME",
                &format!("{api}\n            - {{ name: SANDLOT_HOME"),
            );
        self.sandbox.write(
            "hub.yaml",
            format!("{hub}---\n{}\n---\n{}\n", volumes[0], volumes[1]),
        );
        self.kubectl(&format!(
            "apply -f {}",
            self.sandbox.path("hub.yaml").display()
        ));
        self.kubectl("rollout status deployment sandlot-hub --timeout 120s");
    }

    fn beside_the_node(&self, line: &str) -> Started {
        self.sandbox.spawn(
            self.sandbox
                .command(format!("{ROOT}/.ci/cluster"), &format!("run {line}")),
        )
    }

    fn objects(&self, kind: &str) -> Vec<Value> {
        let mut listed: Value =
            serde_json::from_str(&self.kubectl(&format!("get {kind} -l sandlot.hub -o json")))
                .unwrap();
        serde_json::from_value(listed["items"].take()).unwrap()
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_hub_gives_each_program_a_pod_and_each_episode_a_network_policy() {
    let tenant = Tenant::new("hub");
    tenant.deploy_a_hub();
    let mut tunnel = tenant
        .beside_the_node("kubectl --namespace hub port-forward service/sandlot-hub 18080:8080");
    tunnel.line_with("Forwarding from");
    let admin = |line: &str| {
        tenant.kubectl(&format!(
            "exec deployment/sandlot-hub -- sandlot admin {line}"
        ))
    };
    let token = admin("token create ada");
    let run = |line: &str| {
        tenant
            .beside_the_node(&format!(
                "env SANDLOT_TOKEN={token} SANDLOT_SERVER={ADDRESS} {SANDLOT} {line}"
            ))
            .finish()
    };
    let ask = |body: Value| {
        tenant.sandbox.write("request.json", body.to_string());
        run("xp-request create request.json --json").exits(0).json()
    };

    // A private game's image can be pulled only with the key that the hub gives its cluster.
    run("upload-coworld game.json --visibility private")
        .exits(0)
        .says("Canonical: yes");
    let player = |name: &str, flags: &str, steps: &str| {
        run(&format!(
            "upload-policy {SCRIPTED} -n {name} --secret-env KEY={SECRET} {flags} {}",
            run_flags(steps)
        ))
        .exits(0)
    };
    player(
        "mine",
        "--cpu 250m --memory 64Gi",
        "say=$(KEY) print=KEY sleep=4 artifact play",
    );
    let is_empty = || {
        tenant
            .objects("pods,secrets,networkpolicies")
            .is_empty()
            .then_some(())
    };
    wait_until("the certification's pods to go", is_empty);
    let played = ask(request("hide-and-guess", &["mine", "bot"], 1));
    let pods = wait_until("three pods", || {
        Some(tenant.objects("pods")).filter(|pods| pods.len() == 3)
    });
    let episode = &pods[0]["metadata"]["labels"]["sandlot.episode"];
    let policies = tenant.objects("networkpolicies");
    let own = json!({"podSelector": {"matchLabels": {"sandlot.episode": episode}}});
    let hub = json!({"ipBlock": {"cidr": tenant.kubectl("get pods -l app.kubernetes.io/name=sandlot-hub -o jsonpath={..podIP}") + "/32"}});
    let spec = json!({"policyTypes": ["Ingress", "Egress"], "ingress": [{"from": [own, hub]}], "egress": [{"to": [own, hub]}]});
    assert_eq!(
        Vec::from_iter(policies.iter().map(|it| &it["spec"])),
        [&with(spec, own)]
    );
    assert!(pods.iter().all(
        |pod| pod["metadata"]["labels"]["sandlot.episode"] == *episode
            && !pod.to_string().contains(SECRET)
    ));
    let mine = &pods
        .iter()
        .find(|pod| text(&pod["metadata"]["name"]).ends_with("-0"))
        .unwrap()["spec"]["containers"][0];
    assert_eq!(
        mine["resources"]["requests"],
        json!({"cpu": "250m", "memory": "209715200"})
    );
    assert!(text(&mine["image"]).starts_with("localhost:18080/img_"));

    let (id, episode) = (text(&played["id"]), text(&played["episodes"][0]["id"]));
    run(&format!("xp-request watch {id}")).exits(0);
    run(&format!("xp-request download {id} -d out")).exits(0);
    let file = |name: &str| tenant.sandbox.read(&format!("out/{episode}/{name}"));
    assert!(
        file("policy_agent_0.log").starts_with("$(KEY)\n")
            && file("policy_agent_0.log").contains("***")
    );
    assert_eq!(file("policy_artifact_0.zip"), "zip");

    // A bundled game runs from the image that the operator has named, and a failure is its player's.
    player("greedy", "--memory 32Mi", "eat-memory=100");
    let failed = ask(with(
        request("at-bat", &["greedy", "random"], 1),
        json!({"game_config_overrides": {"player_connect_timeout_seconds": 5}}),
    ));
    run(&format!(
        "xp-request watch {} --view results",
        text(&failed["id"])
    ))
    .exits(2)
    .says("player_error")
    .says("ran out of memory");
    wait_until("all to be removed", is_empty);
}
