//! The ways in which engines differ, as each says of itself.

use bollard::models::SystemInfo;

#[derive(Clone, Copy)]
pub struct Features {
    /// Its containers have a user namespace, in which our own id may mean nobody.
    pub remaps_users: bool,
    /// Its containers can open only files that are labelled for them.
    pub has_selinux: bool,
    /// Its containers run on the host's kernel, and not in a sandbox such as gVisor.
    pub uses_runc: bool,
    /// Without this it refuses a container that has a CPU limit.
    pub limits_cpu: bool,
    /// Without this it ignores a memory limit.
    pub limits_memory: bool,
    /// It gives every image a digest, also one that no registry has.
    pub invents_digests: bool,
}

impl Features {
    pub fn of(info: &SystemInfo) -> Self {
        let has = |name: &str| {
            info.security_options
                .iter()
                .flatten()
                .any(|o| o.contains(name))
        };
        let mut storage = info.driver_status.iter().flatten().flatten();
        let has_containerd_store =
            storage.any(|word| word.starts_with("io.containerd.snapshotter"));
        // Nothing else in its answer tells Podman from Docker.
        let is_podman = info.product_license.as_deref() == Some("Apache-2.0");
        Self {
            remaps_users: has("rootless") || has("userns"),
            has_selinux: has("selinux"),
            uses_runc: info.default_runtime.as_deref() == Some("runc"),
            limits_cpu: info.cpu_cfs_quota != Some(false),
            limits_memory: info.memory_limit != Some(false),
            invents_digests: has_containerd_store || is_podman,
        }
    }

    /// A warning, if containers will run with fewer limits than their manifest sets.
    pub fn missing_limits(&self) -> Option<String> {
        let missing = match (self.limits_cpu, self.limits_memory) {
            (true, true) => return None,
            (false, true) => "CPU",
            (true, false) => "memory",
            (false, false) => "CPU or memory",
        };
        Some(format!(
            "the engine cannot limit {missing}, so one container can starve the others; \
             a rootless engine needs version 2 of cgroups, with those controllers delegated to your user"
        ))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_dockers_older_stores_report_no_digest_for_a_local_build() {
        let invents = |info| Features::of(&serde_json::from_value(info).unwrap()).invents_digests;
        assert!(invents(
            json!({"DriverStatus": [["driver-type", "io.containerd.snapshotter.v1"]]})
        ));
        assert!(invents(json!({"ProductLicense": "Apache-2.0"})));
        assert!(!invents(
            json!({"DriverStatus": [["Backing Filesystem", "extfs"]]})
        ));
    }
}
