//! The least that a recording gateway has to do, on one I/O thread. It shows how near a target is to what the machine allows.
//!
//! It relays with `hyper`, hashes each request and each reply, syncs a note before the call and a signed one after it. Calls
//! share syncs, and its file is written beforehand. It parses no JSON, checks no token or policy, and keeps no index.

use std::{
    fs::File,
    io::{Seek, Write},
    net::SocketAddr,
    sync::mpsc,
};

use anyhow::Result;
use axum::body::{Body, to_bytes};
use hyper::{Request, Response, Uri, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioIo},
};
use parity_scale_codec::Encode;
use tenzro_identity::random_bytes;
use tenzro_primitives::{ChainIdentity, Digest, Scheme, SecretKey, Tagged};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::oneshot,
};

use super::Gateway;
use crate::{
    bench::Bench,
    exchange::{Revision, Target},
    process::{self, Process},
};

const LOG_BYTES: usize = 16 << 20;
/// About an entry's.
const NOTE_BYTES: usize = 384;

#[derive(Encode)]
struct Note {
    request: Digest,
    reply: Option<Digest>,
}

#[derive(Clone)]
struct Relay {
    client: Client<HttpConnector, Body>,
    upstream: Uri,
    log: mpsc::Sender<(Note, oneshot::Sender<()>)>,
}

impl Tagged for Note {
    const TAG: &'static str = "bench/note/1";
}

pub async fn start(bench: &Bench) -> Result<Option<Gateway>> {
    let directory = bench.scratch()?;
    let address = process::free_address()?;
    let upstream = format!("http://{}/mcp", bench.echo);
    let mut command = bench.command("tenzro-bench");
    command
        .current_dir(&directory)
        .args(["--play", "floor", &address.to_string(), &upstream]);
    let mut process = Process::start(&mut command)?;
    process
        .until(async || TcpStream::connect(address).await.is_ok())
        .await?;
    Ok(Some(Gateway {
        target: Target::open(address, "/mcp", "echo", Revision::Stateless),
        alternative: None,
        process,
        _directory: directory,
    }))
}

pub async fn serve(address: SocketAddr, upstream: Uri) -> Result<()> {
    let mut file = File::create("log")?;
    file.write_all(&vec![0; LOG_BYTES])?;
    file.sync_all()?;
    let (log, notes) = mpsc::channel();
    std::thread::spawn(move || write_notes(file, &notes));
    let mut sockets = HttpConnector::new();
    sockets.set_nodelay(true);
    let client = Client::builder(TokioExecutor::new()).build(sockets);
    let relay = Relay {
        client,
        upstream,
        log,
    };
    let listener = TcpListener::bind(address).await?;
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        let relay = relay.clone();
        let service = service_fn(move |request| relay.clone().carry(request));
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

impl Relay {
    async fn carry(self, request: Request<Incoming>) -> Result<Response<Body>> {
        let (mut head, body) = request.into_parts();
        let body = to_bytes(Body::new(body), usize::MAX).await?;
        let request = Digest::of(&body);
        self.record(Note {
            request,
            reply: None,
        })
        .await?;
        head.uri = self.upstream.clone();
        let response = self
            .client
            .request(Request::from_parts(head, body.into()))
            .await?;
        let (head, body) = response.into_parts();
        let body = to_bytes(Body::new(body), usize::MAX).await?;
        self.record(Note {
            request,
            reply: Some(Digest::of(&body)),
        })
        .await?;
        Ok(Response::from_parts(head, body.into()))
    }

    async fn record(&self, note: Note) -> Result<()> {
        let (done, synced) = oneshot::channel();
        self.log.send((note, done))?;
        Ok(synced.await?)
    }
}

fn write_notes(mut file: File, notes: &mpsc::Receiver<(Note, oneshot::Sender<()>)>) -> Result<()> {
    let key = SecretKey::generate(random_bytes()?);
    let chain = ChainIdentity {
        chain_id: 0,
        genesis_hash: Digest::ZERO,
    };
    while let Ok(first) = notes.recv() {
        let (batch, waiting): (Vec<_>, Vec<_>) =
            [first].into_iter().chain(notes.try_iter()).unzip();
        let mut bytes = Vec::new();
        for note in batch {
            let end = bytes.len() + NOTE_BYTES;
            let signature = note
                .reply
                .map(|_| key.sign(&chain.statement(&note), Scheme::Classical));
            (note, signature).encode_to(&mut bytes);
            bytes.resize(end, 1);
        }
        if file.stream_position()? + bytes.len() as u64 > LOG_BYTES as u64 {
            file.rewind()?;
        }
        file.write_all(&bytes)?;
        file.sync_data()?;
        waiting.into_iter().for_each(|done| _ = done.send(()));
    }
    Ok(())
}
