//! Finding the other processes, and making sure that they are the same program with the same settings.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use socket2::{SockRef, TcpKeepalive};

/// A greeting is this, its length in four bytes, and JSON, which every version can read.
const MAGIC: &[u8; 8] = b"EDGEPRNG";
const LONGEST_GREETING: usize = 1 << 16;
const GREETING_WAIT: Duration = Duration::from_secs(2);
const RETRY_WAIT: Duration = Duration::from_millis(20);
/// The longest that a link may be silent.
const MOST_SILENCE: Duration = Duration::from_secs(30);
/// How often the system tests a quiet link.
const PROBE_EVERY: Duration = Duration::from_secs(1);

/// What keeps a process from joining its cluster.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(
        "cannot listen at {address}: {cause}; the entry of --cluster for --process must be an address of this machine"
    )]
    Listen { address: String, cause: io::Error },
    #[error("{peer} did not join within --cluster-timeout{cause}; start it with the same --cluster")]
    Absent { peer: String, cause: String },
    #[error("{peer} has {option} {theirs}, and this one has {ours}; give every process the same")]
    Differs { peer: String, option: String, theirs: String, ours: String },
    #[error("two processes were started with --process {0}; give each its own number")]
    Twice(usize),
    #[error("cannot start the dataflow: {0}")]
    Start(String),
}

/// A process's place in a cluster.
#[derive(Clone, Debug)]
pub struct Membership {
    /// Where each process listens.
    pub addresses: Vec<String>,
    /// This one's place among them.
    pub process: usize,
    /// What all must agree on, by the names of the options.
    pub terms: BTreeMap<String, String>,
    /// How long to wait for the others at the start, and for a link that has gone silent.
    pub patience: Duration,
}

#[derive(Serialize, Deserialize)]
struct Greeting {
    process: usize,
    terms: BTreeMap<String, String>,
}

impl Membership {
    pub(super) fn name(&self, process: usize) -> String {
        let address = self.addresses.get(process).map(|address| format!(" at {address}"));
        format!("process {process}{}", address.unwrap_or_default())
    }

    /// A stream to each other process. It calls those before it, and listens only until those after it have called.
    pub(super) fn connect(&self) -> Result<Vec<Option<TcpStream>>, Error> {
        let (address, deadline) = (&self.addresses[self.process], Instant::now() + self.patience);
        let listener =
            TcpListener::bind(address).and_then(|listener| listener.set_nonblocking(true).map(|()| listener));
        let listener = listener.map_err(|cause| Error::Listen { address: address.clone(), cause })?;
        let mut streams: Vec<_> = self.addresses.iter().map(|_| None).collect();
        // A process that differs is not left at once, so that each of the others hears of it too.
        let (mut refusal, mut deadline) = (None, deadline);
        while let Some(absent) = (0..streams.len()).find(|&other| other != self.process && streams[other].is_none()) {
            let met =
                if absent < self.process { call(&self.addresses[absent]) } else { listener.accept().map(|it| it.0) };
            match met.and_then(|stream| Ok((self.greet(&stream)?, stream))) {
                Ok((theirs, stream)) => {
                    let is_twice =
                        theirs.process == self.process || streams.get(theirs.process).is_some_and(Option::is_some);
                    refusal = refusal.or(self.difference(&theirs)).or(is_twice.then_some(Error::Twice(theirs.process)));
                    streams.get_mut(theirs.process).into_iter().zip([stream]).for_each(|(place, it)| *place = Some(it));
                    deadline = if refusal.is_some() { deadline.min(Instant::now() + GREETING_WAIT) } else { deadline };
                }
                Err(_) if Instant::now() < deadline => thread::sleep(RETRY_WAIT),
                Err(cause) => {
                    let cause = if absent < self.process { format!(" ({cause})") } else { String::new() };
                    return Err(refusal.unwrap_or(Error::Absent { peer: self.name(absent), cause }));
                }
            }
        }
        refusal.map_or(Ok(streams), Err)
    }

    fn greeting(&self) -> Greeting {
        let own = [("version", env!("CARGO_PKG_VERSION").into()), ("--cluster", self.addresses.join(","))];
        let terms = own.into_iter().map(|(name, value)| (name.into(), value)).chain(self.terms.clone());
        Greeting { process: self.process, terms: terms.collect() }
    }

    /// Fails if the other end is not Edgeprint, as a port scanner or a health check is not.
    fn greet(&self, mut stream: &TcpStream) -> io::Result<Greeting> {
        stream.set_nonblocking(false).and_then(|()| stream.set_read_timeout(Some(GREETING_WAIT)))?;
        let (ours, mut head) = (serde_json::to_vec(&self.greeting())?, [0; MAGIC.len() + 4]);
        stream.write_all(&[&MAGIC[..], &(ours.len() as u32).to_le_bytes(), &ours].concat())?;
        stream.read_exact(&mut head)?;
        let length = head.strip_prefix(MAGIC).and_then(|rest| Some(u32::from_le_bytes(*rest.first_chunk()?) as usize));
        let length =
            length.filter(|&it| it <= LONGEST_GREETING).ok_or(io::Error::other("something else answers there"))?;
        let theirs = serde_json::from_reader(stream.take(length as u64))?;

        stream.set_read_timeout(None).and_then(|()| stream.set_nodelay(true))?;
        let silence = self.patience.min(MOST_SILENCE);
        let (socket, probes) = (SockRef::from(stream), (silence.as_secs() / PROBE_EVERY.as_secs()).max(1));
        socket.set_tcp_keepalive(
            &TcpKeepalive::new().with_time(PROBE_EVERY).with_interval(PROBE_EVERY).with_retries(probes as u32),
        )?;
        #[cfg(target_os = "linux")]
        socket.set_tcp_user_timeout(Some(silence))?;
        Ok(theirs)
    }

    fn difference(&self, theirs: &Greeting) -> Option<Error> {
        let ours = self.greeting().terms;
        let options = ["version"].into_iter().chain(ours.keys().chain(theirs.terms.keys()).map(String::as_str));
        let option = options.into_iter().find(|&option| ours.get(option) != theirs.terms.get(option))?;
        let show = |terms: &BTreeMap<_, String>| {
            terms.get(option).filter(|it| !it.is_empty()).cloned().unwrap_or("unset".into())
        };
        let (peer, option) = (self.name(theirs.process), option.into());
        Some(Error::Differs { peer, option, theirs: show(&theirs.terms), ours: show(&ours) })
    }
}

fn call(address: &str) -> io::Result<TcpStream> {
    let attempt =
        |outcome: io::Result<_>, address| outcome.or_else(|_| TcpStream::connect_timeout(&address, GREETING_WAIT));
    address.to_socket_addrs()?.fold(Err(io::ErrorKind::AddrNotAvailable.into()), attempt)
}
