//! The least HTTP and WebSocket server that will do: a thread for each connection.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

pub use tungstenite::{self, Message};

pub type Socket = tungstenite::WebSocket<TcpStream>;

pub struct Request {
    pub path: String,
    pub query: String,
    stream: TcpStream,
}

impl Request {
    pub fn reply(self, status: u16) {
        self.reply_with(status, "");
    }

    pub fn reply_with(mut self, status: u16, body: &str) {
        let _ = self.stream.read(&mut [0; 4096]);
        let head = format!(
            "HTTP/1.1 {status} X\r\nContent-Length: {}\r\nConnection: close",
            body.len()
        );
        let _ = self
            .stream
            .write_all(format!("{head}\r\n\r\n{body}").as_bytes());
    }

    pub fn upgrade(self) -> Socket {
        tungstenite::accept(self.stream).unwrap()
    }
}

/// Where the contract has a server listen.
pub fn address() -> String {
    format!(
        "{}:{}",
        crate::variable("COGAME_HOST"),
        crate::variable("COGAME_PORT")
    )
}

pub fn serve(address: &str, handle: impl Fn(Request) + Send + Sync + 'static) {
    let (listener, handle) = (TcpListener::bind(address).unwrap(), Arc::new(handle));
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let handle = handle.clone();
            std::thread::spawn(move || {
                let mut head = [0; 1024];
                stream.set_nodelay(true).ok()?;
                let size = stream.peek(&mut head).ok()?;
                let target = str::from_utf8(&head[..size]).ok()?.split(' ').nth(1)?;
                let (path, query) = target.split_once('?').unwrap_or((target, ""));
                handle(Request {
                    path: path.to_owned(),
                    query: query.to_owned(),
                    stream,
                });
                Some(())
            });
        }
    });
}

pub fn next_text(socket: &mut Socket) -> Option<String> {
    loop {
        match socket.read().ok()? {
            Message::Text(text) => return Some(text.to_string()),
            Message::Binary(_) => return Some(String::new()),
            _ => {}
        }
    }
}

/// Makes a call, and gives the body if the answer is 200.
pub fn call(method: &str, address: &str, body: &str) -> Option<String> {
    use std::io::{Read, Write};

    let url = url::Url::parse(address).ok()?;
    let (mut stream, mut reply) = (
        std::net::TcpStream::connect(url.authority()).ok()?,
        String::new(),
    );
    let (path, length) = (url.path(), body.len());
    write!(
        stream,
        "{method} {path} HTTP/1.0\r\nContent-Length: {length}\r\n\r\n{body}"
    )
    .ok()?;
    stream.read_to_string(&mut reply).ok()?;
    let (head, body) = reply.split_once("\r\n\r\n")?;
    head.contains(" 200 ").then(|| body.to_owned())
}
