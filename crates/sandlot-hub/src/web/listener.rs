//! Taking connections, and ending those that only take up room.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use sandlot_io::files;
use tokio::net::{TcpListener, TcpStream};

use super::extract::PATIENCE;
use super::guard::household;
use crate::Hub;

const MOST_CONNECTIONS: u64 = 8192;
/// Not for loopback or a proxy, which stand for many.
const MOST_FROM_ONE_ADDRESS: usize = 256;
const LONGEST_HEAD: usize = 64 << 10;
const BUSY: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";

/// Returns when the hub is told to stop.
pub async fn accept(hub: &Hub, listener: TcpListener, router: Router) {
    let mut places = Places {
        room: room_for_connections(),
        ..Places::default()
    };
    while let Some(accepted) = hub.stop.run_until_cancelled(listener.accept()).await {
        let Ok((stream, peer)) = accepted else {
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let Some(place) = places.take(peer.ip(), hub.settings.is_behind_a_proxy) else {
            let _ = rustix::io::write(&stream, BUSY);
            continue;
        };
        let served = serve(hub.clone(), stream, peer.ip(), router.clone());
        hub.tasks.spawn(async move { (served.await, drop(place)) });
    }
}

/// Each connection holds a clone of `all` and of its address's entry, so their counts are the numbers of connections.
#[derive(Default)]
struct Places {
    room: usize,
    all: Arc<()>,
    by_address: HashMap<IpAddr, Arc<()>>,
}

impl Places {
    fn take(&mut self, peer: IpAddr, is_a_proxy: bool) -> Option<[Arc<()>; 2]> {
        if self.by_address.len() > 2 * self.room {
            self.by_address
                .retain(|_, open| Arc::strong_count(open) > 1);
        }
        let own = self.by_address.entry(household(peer)).or_default();
        let has_its_share =
            !peer.is_loopback() && !is_a_proxy && Arc::strong_count(own) > MOST_FROM_ONE_ADDRESS;
        (Arc::strong_count(&self.all) <= self.room && !has_its_share)
            .then(|| [self.all.clone(), own.clone()])
    }
}

/// Takes the descriptors that the system allows, and leaves half of them for files and the engine.
fn room_for_connections() -> usize {
    (files::allow_open_files(2 * MOST_CONNECTIONS) / 2).min(MOST_CONNECTIONS) as usize
}

async fn serve(hub: Hub, stream: TcpStream, peer: IpAddr, router: Router) {
    let _ = stream.set_nodelay(true);
    // Ends a connection whose client has stopped reading.
    #[cfg(target_os = "linux")]
    let _ = rustix::net::sockopt::set_tcp_user_timeout(&stream, 60_000);
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request| {
        request.extensions_mut().insert(peer);
        router.call(request)
    });
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .max_buf_size(LONGEST_HEAD);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
    if hub
        .stop
        .run_until_cancelled(connection.as_mut())
        .await
        .is_none()
    {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_gets_its_share_of_the_connections_and_a_proxy_the_rest() {
        let mut places = Places {
            room: 1000,
            ..Places::default()
        };
        let mut fill = |peer: &str, is_a_proxy| -> Vec<_> {
            std::iter::from_fn(|| places.take(peer.parse().unwrap(), is_a_proxy)).collect()
        };
        let held = [
            fill("192.0.2.1", false),
            fill("192.0.2.2", false),
            fill("192.0.2.3", true),
        ];
        assert_eq!(held.each_ref().map(Vec::len), [256, 256, 488]);
        drop(held);
        assert_eq!(fill("127.0.0.1", false).len(), 1000);
    }
}
