//! Just enough of HTTP/1.1 for either end of a kept connection that has one request under way at a time.

use anyhow::{Context, Result, ensure};
use httparse::Status;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
};

pub struct Connection<Stream = TcpStream> {
    stream: Stream,
    input: Vec<u8>,
    /// How much of the input has been used.
    position: usize,
}

pub struct Message {
    /// The first line and the headers.
    pub head: String,
    pub body: String,
}

impl<Stream: AsyncRead + AsyncWrite + Unpin> Connection<Stream> {
    pub fn new(stream: Stream) -> Self {
        Self {
            stream,
            input: Vec::with_capacity(8192),
            position: 0,
        }
    }

    /// Each line of `head` has its line end.
    pub async fn send(&mut self, head: &str, body: &str) -> Result<()> {
        let length = body.len();
        self.write(&format!(
            "{head}content-type: application/json\r\ncontent-length: {length}\r\n\r\n{body}"
        ))
        .await
    }

    /// As the official SDKs reply by default: a stream with one event, which ends after it.
    pub async fn send_as_event(&mut self, head: &str, body: &str) -> Result<()> {
        let event = format!("event: message\ndata: {body}\n\n");
        let length = event.len();
        let kind = "content-type: text/event-stream\r\ntransfer-encoding: chunked\r\n";
        self.write(&format!("{head}{kind}\r\n{length:x}\r\n{event}\r\n"))
            .await?;
        self.write("0\r\n\r\n").await
    }

    async fn write(&mut self, text: &str) -> Result<()> {
        self.stream.write_all(text.as_bytes()).await?;
        Ok(self.stream.flush().await?)
    }

    pub async fn receive(&mut self) -> Result<Message> {
        self.input.drain(..std::mem::take(&mut self.position));
        let length = self.wait_for(|input| Ok(head_length(input))).await?;
        let mut message = Message {
            head: str::from_utf8(self.take(length).await?)?.into(),
            body: String::new(),
        };
        message.body = String::from_utf8(match message.header("content-length") {
            Some(length) => self.take(length.parse()?).await?.into(),
            None if message.header("transfer-encoding").is_some() => self.chunks().await?,
            None => Vec::new(),
        })?;
        Ok(message)
    }

    async fn chunks(&mut self) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        loop {
            let (line, size) = self.wait_for(chunk_size).await?;
            let chunk = self.take(line + size + 2).await?;
            if size == 0 {
                return Ok(body);
            }
            body.extend(&chunk[line..line + size]);
        }
    }

    async fn take(&mut self, length: usize) -> Result<&[u8]> {
        self.wait_for(|input| Ok((input.len() >= length).then_some(())))
            .await?;
        self.position += length;
        Ok(&self.input[self.position - length..self.position])
    }

    async fn wait_for<T>(&mut self, find: impl Fn(&[u8]) -> Result<Option<T>>) -> Result<T> {
        loop {
            if let Some(found) = find(&self.input[self.position..])? {
                return Ok(found);
            }
            let count = self.stream.read_buf(&mut self.input).await?;
            ensure!(count > 0, "the connection was closed");
        }
    }
}

impl Message {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(':'));
        headers
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.trim())
    }
}

fn head_length(input: &[u8]) -> Option<usize> {
    let start = input.windows(4).position(|bytes| bytes == b"\r\n\r\n")?;
    Some(start + 4)
}

/// The length of the line that gives it, and the size.
fn chunk_size(input: &[u8]) -> Result<Option<(usize, usize)>> {
    let status = httparse::parse_chunk_size(input).ok();
    Ok(match status.context("a chunk has no size")? {
        Status::Complete((line, size)) => Some((line, size.try_into()?)),
        Status::Partial => None,
    })
}
