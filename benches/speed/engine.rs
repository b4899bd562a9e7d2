//! The least that any runner must ask of the engine for one episode.

use bollard::Docker;
use bollard::models::{ContainerCreateBody, HostConfig};
use bollard::query_parameters::{
    CreateContainerOptions, ListNetworksOptions, RemoveContainerOptions,
};

pub struct Bare {
    runtime: tokio::runtime::Runtime,
    api: Docker,
    image: String,
}

impl Bare {
    pub fn new(image: &str) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        Self {
            runtime,
            api: Docker::connect_with_defaults().unwrap(),
            image: image.to_owned(),
        }
    }

    /// Waits until no run of sandlot's has a network.
    pub fn await_no_network(&self) {
        let options = ListNetworksOptions {
            filters: Some([("label".to_owned(), vec!["sandlot.run".to_owned()])].into()),
        };
        let list = || {
            self.runtime
                .block_on(self.api.list_networks(Some(options.clone())))
        };
        while !list().unwrap().is_empty() {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }

    /// In parallel, each on the default bridge.
    pub fn three_containers(&self) {
        let one = async || {
            // A player that knocks at its own closed port stays up until it is removed.
            let body = ContainerCreateBody {
                image: Some(self.image.clone()),
                cmd: Some(vec!["player".to_owned(), "random".to_owned()]),
                env: Some(vec!["COWORLD_PLAYER_WS_URL=ws://127.0.0.1:1/".to_owned()]),
                host_config: Some(HostConfig {
                    network_mode: Some("bridge".to_owned()),
                    ..Default::default()
                }),
                ..Default::default()
            };
            let id = self
                .api
                .create_container(None::<CreateContainerOptions>, body)
                .await
                .unwrap()
                .id;
            self.api.start_container(&id, None).await.unwrap();
            let force = RemoveContainerOptions {
                force: true,
                ..Default::default()
            };
            self.api.remove_container(&id, Some(force)).await.unwrap();
        };
        self.runtime
            .block_on(async { tokio::join!(one(), one(), one()) });
    }
}
