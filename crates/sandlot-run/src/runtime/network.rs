//! A lane's own bridge network.

use std::collections::HashMap;
use std::net::{Ipv4Addr, UdpSocket};

use bollard::models::NetworkCreateRequest;
use sandlot_base::error::Result;
use sandlot_io::random;

use super::owner;
use crate::engine::{Engine, explain, failed};

#[derive(Clone)]
pub struct Network {
    pub name: String,
    /// Our own address on it, if the bridge is in our network namespace. Its containers then need no
    /// published port. That is so with a plain engine on Linux, and not in a virtual machine or a
    /// rootless one.
    pub our_address: Option<Ipv4Addr>,
    /// It has no way out, and the engine publishes no port of it.
    pub is_closed: bool,
}

impl Network {
    pub async fn create(engine: &Engine, is_closed: bool) -> Result<Self> {
        let name = format!("sandlot-{}", random::id()?);
        let request = NetworkCreateRequest {
            name: name.clone(),
            labels: Some(labels()),
            internal: Some(is_closed),
            ..Default::default()
        };
        engine.api.create_network(request).await.map_err(|error| {
            let out_of_addresses = explain(&error).contains("address pool");
            let error = failed("create a network")(error);
            match out_of_addresses {
                true => {
                    error.hint("each job needs a network: lower --jobs, or `docker network prune`")
                }
                false => error,
            }
        })?;
        Ok(Self::find(engine, &name).await)
    }

    pub async fn find(engine: &Engine, name: &str) -> Self {
        let found = engine.api.inspect_network(name, None).await.ok();
        let is_closed = found
            .as_ref()
            .is_some_and(|network| network.internal == Some(true));
        let addresses = found.and_then(|network| network.ipam?.config?.pop());
        // The default bridge often names no gateway; it is the first address of its subnet.
        let first = |subnet: &str| {
            Some(Ipv4Addr::from_bits(
                subnet
                    .split_once('/')?
                    .0
                    .parse::<Ipv4Addr>()
                    .ok()?
                    .to_bits()
                    | 1,
            ))
        };
        let gateway = addresses.and_then(|given| {
            given
                .gateway
                .and_then(|ip| ip.parse().ok())
                .or_else(|| first(&given.subnet?))
        });
        let is_ours = |&ip: &Ipv4Addr| engine.is_this_host() && UdpSocket::bind((ip, 0)).is_ok();
        Self {
            name: name.to_owned(),
            our_address: gateway.filter(is_ours),
            is_closed,
        }
    }
}

pub fn labels() -> HashMap<String, String> {
    HashMap::from([(owner::LABEL.to_owned(), owner::THIS_RUN.clone())])
}
