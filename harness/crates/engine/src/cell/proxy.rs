//! A proxy that notes which host is asked for, and connects to none.

use std::sync::Arc;

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
};

use super::shared::SharedState;

pub async fn serve(listener: TcpListener, shared: Arc<SharedState>) {
    while let Ok((mut stream, _)) = listener.accept().await {
        let shared = shared.clone();
        tokio::spawn(async move {
            let mut line = String::new();
            BufReader::new(&mut stream).read_line(&mut line).await.ok()?;
            let host = host(&line)?.to_owned();
            shared.update(|state| state.witnesses.hosts.insert(host));
            stream
                .write_all(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
                .await
                .ok()
        });
    }
}

/// The host in `CONNECT host:443 HTTP/1.1` or `GET http://host/path HTTP/1.1`.
fn host(request_line: &str) -> Option<&str> {
    let target = request_line.split(' ').nth(1)?;
    target.split_once("://").map_or(target, |(_, rest)| rest).split([':', '/']).next()
}
