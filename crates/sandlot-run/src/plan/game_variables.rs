//! The variables of a game that `coworld` gives a meaning to when it runs on this machine.

use std::collections::BTreeMap;

use sandlot_base::error::{Error, Result};
use sandlot_base::json;

use crate::runtime::Port;

/// Swaps each `secret://` value of a game for the address that the user keeps for it.
pub fn resolve_secret_uris(env: &mut [(String, String)]) -> Result<()> {
    const TABLE: &str = "COWORLD_LOCAL_SECRET_URIS";
    for (name, value) in env
        .iter_mut()
        .filter(|(_, value)| value.starts_with("secret://"))
    {
        let table = std::env::var(TABLE).unwrap_or_else(|_| "{}".to_owned());
        let mut table: BTreeMap<String, String> = json::parse(TABLE, &table)?;
        *value = table.remove(value).ok_or_else(|| {
            Error::input(format!(
                "the game's {name} is {value}, which only the hosted service knows"
            ))
            .hint(format!(
                "set {TABLE} to {{\"{value}\": \"https://… or file://…\"}}"
            ))
        })?;
    }
    Ok(())
}

/// Reads a list of `container[:host][/tcp]`.
pub fn extra_ports(env: &[(String, String)]) -> Result<Vec<Port>> {
    const LIST: &str = "COWORLD_LOCAL_EXTRA_PORTS";
    let list = env
        .iter()
        .find(|(name, _)| name == LIST)
        .map_or("", |(_, list)| list);
    let mut ports: Vec<Port> = Vec::new();
    for entry in list
        .split(',')
        .map(str::trim)
        .filter(|entry| !entry.is_empty())
    {
        let bare = entry.strip_suffix("/tcp").unwrap_or(entry);
        let (inside, loopback) = bare.split_once(':').unwrap_or((bare, "0"));
        let is_new = |inside: &u16| {
            ![0, 8080].contains(inside) && ports.iter().all(|port| port.inside != *inside)
        };
        let (Some(inside), Ok(loopback)) = (inside.parse().ok().filter(is_new), loopback.parse())
        else {
            return Err(
                Error::input(format!("the game's {LIST} has the entry `{entry}`")).hint(
                    "write each port once, as CONTAINER or CONTAINER:HOST, and leave 8080 out",
                ),
            );
        };
        ports.push(Port {
            inside,
            loopback: Some(loopback),
        });
    }
    Ok(ports)
}
