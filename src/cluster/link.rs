//! The connection to one other process, as timely reads and writes it.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use timely::communication::allocator::zero_copy::stream::Stream;

/// The end of another process, or of the network between.
#[derive(Debug, thiserror::Error)]
#[error("lost {peer}: {cause}; this process stops too, and starting them all again resumes")]
pub struct Loss {
    peer: Arc<str>,
    cause: io::Error,
}

/// What all of a process's links have in common.
#[derive(Default)]
pub(super) struct Traffic {
    pub bytes_sent: AtomicU64,
    /// Whether the processes have begun to part, so that a link may close.
    pub is_closing: AtomicBool,
}

/// Timely would panic on any failure, and name nobody.
pub(super) struct Link {
    pub stream: TcpStream,
    /// The other process, in words.
    pub peer: Arc<str>,
    pub traffic: Arc<Traffic>,
    pub on_loss: fn(Loss) -> !,
}

impl Link {
    fn check(&self, mut attempt: impl FnMut() -> io::Result<usize>) -> io::Result<usize> {
        let cause = loop {
            match attempt() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(0) if !self.traffic.is_closing.load(Ordering::SeqCst) => break io::Error::other("it has stopped"),
                Ok(count) => return Ok(count),
                Err(cause) => break cause,
            }
        };
        (self.on_loss)(Loss { peer: self.peer.clone(), cause })
    }
}

impl Read for Link {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.check(|| (&self.stream).read(bytes))
    }
}

impl Write for Link {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.check(|| (&self.stream).write(bytes))?;
        self.traffic.bytes_sent.fetch_add(written as u64, Ordering::Relaxed);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Link {
    fn try_clone(&self) -> io::Result<Self> {
        let (peer, traffic) = (self.peer.clone(), self.traffic.clone());
        Ok(Self { stream: self.stream.try_clone()?, peer, traffic, on_loss: self.on_loss })
    }

    fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        self.stream.set_nonblocking(nonblocking)
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.stream.shutdown(how)
    }
}
