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
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpStream};

use super::extract::PATIENCE;
use super::guard::household;
use crate::hub::Hub;

const MOST_CONNECTIONS: u64 = 8192;
/// Not for loopback or a proxy, which stand for many.
const MOST_FROM_ONE_ADDRESS: usize = 256;
const LONGEST_HEAD: usize = 64 << 10;
const BUSY: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";

/// Returns when the hub is told to stop.
pub async fn accept(hub: &Hub, listener: TcpListener, router: Router) {
    let room = room_for_connections();
    // Each connection holds a clone of both, so their counts are the numbers of connections.
    let (all, mut by_address) = (Arc::new(()), HashMap::<IpAddr, Arc<()>>::new());
    while let Some(accepted) = hub.stop.run_until_cancelled(listener.accept()).await {
        let Ok((stream, peer)) = accepted else {
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        if by_address.len() > 2 * room {
            by_address.retain(|_, open| Arc::strong_count(open) > 1);
        }
        let own = by_address.entry(household(peer.ip())).or_default();
        let is_shared = peer.ip().is_loopback() || hub.settings.is_behind_a_proxy;
        if Arc::strong_count(&all) > room
            || !is_shared && Arc::strong_count(own) > MOST_FROM_ONE_ADDRESS
        {
            let _ = rustix::io::write(&stream, BUSY);
            continue;
        }
        let (places, served) =
            ((all.clone(), own.clone()), serve(hub.clone(), stream, peer.ip(), router.clone()));
        hub.tasks.spawn(async move { (served.await, drop(places)) });
    }
}

/// Takes the descriptors that the system allows, and leaves half of them for files and the engine.
fn room_for_connections() -> usize {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(2 * MOST_CONNECTIONS).max(current.unwrap_or(0));
    let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    (getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / 2).min(MOST_CONNECTIONS) as usize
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
    builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(LONGEST_HEAD);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
    if hub.stop.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
