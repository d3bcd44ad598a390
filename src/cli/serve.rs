//! `edgeprint serve`, and the options that it shares with `run`.

use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use edgeprint::archive::Archive;
use edgeprint::serve::{self, Access, Desk};
use edgeprint::sink::Folder;
use edgeprint::stop::Stop;
use edgeprint::verdicts::{self, Verdicts};

use super::summary::Stdout;

/// Where the page is, and who may use it.
#[derive(Args)]
#[command(next_help_heading = "The page")]
pub struct PageOptions {
    /// The address of the page and its API, and of a service's /health, /ready and /metrics
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:9464")]
    pub listen: SocketAddr,
    /// A file of NAME=TOKEN lines. Each verdict records its token's name. Any address but loopback needs this
    #[arg(long, value_name = "FILE")]
    tokens: Option<PathBuf>,
    /// The name in --tokens of a proxy that signs users in, and names each in X-Forwarded-User
    #[arg(long, value_name = "NAME")]
    trusted_proxy: Option<String>,
}

impl PageOptions {
    pub fn access(&self) -> Result<Access> {
        Ok(Access::read(self.tokens.as_deref(), self.trusted_proxy.clone())?)
    }
}

/// Browse a finished run's cases, and give verdicts on them
#[derive(Args)]
pub struct Serve {
    /// The folder of a run's results
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    page: PageOptions,
}

impl Serve {
    pub fn run(self) -> Result<()> {
        let (access, listen) = (self.page.access()?, self.page.listen);
        ensure!(access.admits_anyone_at(listen), "{listen} is not loopback, so it needs --tokens");
        let (archive, _lock) = (Archive::open(&self.folder)?, Folder::lock(&self.folder, "serve")?);
        let (desk, stop) = (Arc::new(Desk::new(archive, Verdicts::open(&self.folder)?)), Stop::on_signal()?);
        desk.warm()?;
        let address = serve::start(listen, desk, access, None)?;
        writeln!(Stdout, "The page is at http://{address}")?;
        writeln!(Stdout, "Verdicts go to {}, for --labels", self.folder.join(verdicts::LABELS).display())?;
        while !stop.is_requested() {
            thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }
}
