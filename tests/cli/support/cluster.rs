//! Processes that form a cluster: on loopback, or each on a host of its own.

use std::net::TcpListener;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use tempfile::TempDir;

use super::{Process, Sandbox, kafka};

/// A value for `--cluster` with so many ports of loopback that are free now.
pub fn on_loopback(processes: usize) -> String {
    let ports: Vec<_> = (0..processes).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
    ports.iter().map(|port| port.local_addr().unwrap().to_string()).collect::<Vec<_>>().join(",")
}

impl Sandbox {
    /// Starts so many processes of one command, in their order.
    pub fn spawn_cluster(&self, processes: usize, arguments: &str) -> Vec<Process> {
        let cluster = on_loopback(processes);
        (0..processes)
            .map(|process| self.spawn(&format!("{arguments} --cluster {cluster} --process {process}")))
            .collect()
    }

    /// The same as one process, which has the others as its followers.
    pub fn spawn_on(&self, processes: usize, arguments: &str) -> Process {
        let mut cluster = self.spawn_cluster(processes, arguments);
        let mut first = cluster.remove(0);
        first.followers = cluster;
        first
    }

    /// Runs them all, and gives what the first printed.
    #[track_caller]
    pub fn succeed_on(&self, processes: usize, arguments: &str) -> String {
        self.spawn_cluster(processes, arguments).into_iter().map(Process::succeed).collect::<Vec<_>>().remove(0)
    }
}

/// The count that a follower has logged of its own work, such as its `events`.
#[track_caller]
pub fn share_of(output: &str, name: &str) -> usize {
    let count = output.split_whitespace().find_map(|word| word.strip_prefix(name)?.strip_prefix('=')?.parse().ok());
    count.unwrap_or_else(|| panic!("no {name} in:\n{output}"))
}

/// Network namespaces joined by a bridge that leads nowhere else. Host 0 is the test's own, which has Kafka.
///
/// That listens on loopback alone, so each other host has a relay to it on its own loopback.
pub struct Hosts {
    name: String,
    network: String,
    count: usize,
    relays: Vec<Process>,
    sockets: TempDir,
}

fn ip(arguments: &str) -> bool {
    Command::new("ip").args(arguments.split(' ')).status().unwrap().success()
}

impl Hosts {
    pub fn new(count: usize) -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let (own, made) = (std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        // RFC 2544 sets these addresses aside for tests.
        let (name, network) = (format!("ep{made}-{own}"), format!("198.18.{}", (own + made) % 256));
        let mut commands =
            vec![format!("link add {name} up type bridge"), format!("address add {network}.1/24 dev {name}")];
        for host in 1..count {
            commands.extend([
                format!("netns add {name}-{host}"),
                format!("link add {name}-{host} up master {name} type veth peer name wire netns {name}-{host}"),
                format!("-n {name}-{host} address add {network}.{}/24 dev wire", host + 1),
                format!("-n {name}-{host} link set wire up"),
                format!("-n {name}-{host} link set lo up"),
            ]);
        }
        let mut hosts = Self { name, network, count, relays: Vec::new(), sockets: TempDir::new().unwrap() };
        commands.iter().for_each(|command| assert!(ip(command), "ip {command}"));
        hosts.relays = (0..count).map(|host| hosts.relay(host)).collect();
        hosts
    }

    fn relay(&self, host: usize) -> Process {
        let (socket, brokers) = (self.sockets.path().join("kafka").display().to_string(), kafka::brokers());
        let (port, name) = (brokers.rsplit(':').next().unwrap(), &self.name);
        let words = match host {
            0 => format!("socat UNIX-LISTEN:{socket},fork TCP:{brokers},nodelay"),
            _ => {
                format!("ip netns exec {name}-{host} socat TCP-LISTEN:{port},bind=127.0.0.1,fork,nodelay UNIX:{socket}")
            }
        };
        let mut command = Command::new("env");
        command.args(words.split(' '));
        Process::start(command)
    }

    /// Lets a host reach Kafka, or keeps it from that.
    pub fn set_kafka(&self, host: usize, is_reachable: bool) {
        assert!(ip(&format!("-n {}-{host} link set lo {}", self.name, if is_reachable { "up" } else { "down" })));
    }

    /// Starts one process of a command on each of the first hosts.
    pub fn spawn(&self, sandbox: &Sandbox, processes: usize, arguments: &str) -> Vec<Process> {
        let cluster: Vec<_> = (1..=processes).map(|host| format!("{}.{host}:2101", self.network)).collect();
        let spawn = |host| {
            let enter = format!("exec ip netns exec {}-{host} \"$0\" \"$@\"", self.name);
            let arguments = format!("{arguments} --cluster {} --process {host}", cluster.join(","));
            sandbox.spawn_after(if host == 0 { "true" } else { &enter }, &arguments)
        };
        (0..processes).map(spawn).collect()
    }

    /// Takes a host off the bridge or puts it back. Neither end is told, as when a switch fails.
    pub fn set_link(&self, host: usize, is_whole: bool) {
        let master = if is_whole { format!("master {}", self.name) } else { "nomaster".into() };
        assert!(ip(&format!("link set {}-{host} {master}", self.name)));
    }
}

impl Drop for Hosts {
    fn drop(&mut self) {
        for host in 1..self.count {
            ip(&format!("link delete {}-{host}", self.name));
            ip(&format!("netns delete {}-{host}", self.name));
        }
        ip(&format!("link delete {}", self.name));
    }
}
