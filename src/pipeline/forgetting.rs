//! Changing a folder's list of forgotten parties, whether or not a service is using the folder.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use super::{Error, Request};
use crate::cluster::Peers;
use crate::forgotten::Forgotten;
use crate::sink::{self, Folder, SERVICE, write_whole};
use crate::store::at;
use crate::verdicts::Verdicts;

/// How often a service is looked at while it is waited for.
const LOOK_EVERY: Duration = Duration::from_millis(20);

/// The right to change a folder's list, which one command has at a time.
pub struct Forgetting {
    path: PathBuf,
    /// `None` while a service holds it.
    folder: Option<Folder>,
    _turn: File,
}

impl Forgetting {
    /// Waits for any other command that has that right. Fails if anything but a service is using the folder.
    pub fn begin(path: &Path) -> Result<Self, Error> {
        let turn = path.join(".forget.lock");
        let _turn = File::create(&turn).and_then(|file| file.lock().map(|()| file)).map_err(at(&turn))?;
        let mut forgetting = Self { path: path.into(), folder: None, _turn };
        forgetting.take_folder_if_free()?;
        Ok(forgetting)
    }

    fn take_folder_if_free(&mut self) -> Result<(), Error> {
        if self.folder.is_none() {
            self.folder = match Folder::open(&self.path, "forget") {
                Err(sink::Error::Locked { holder: Some(holder), .. }) if holder == SERVICE => None,
                folder => Some(folder?),
            };
        }
        Ok(())
    }

    /// Whether a service is using the folder.
    pub fn is_live(&self) -> bool {
        self.folder.is_none()
    }

    /// Gets every row of a service into a closed file, where it can be looked up.
    pub fn close_files(&mut self) -> Result<(), Error> {
        let has_open_rows = self.folder.as_ref().is_none_or(|folder| folder.is_a_service() && !folder.is_finished());
        if has_open_rows { self.request() } else { Ok(()) }
    }

    /// Stores the list, and returns once its parties are in nothing but closed tables, and can get into no others.
    pub fn adopt(&mut self, forgotten: &Forgotten) -> Result<(), Error> {
        // A service that is meeting an earlier request has read the earlier list.
        self.await_request()?;
        self.store_list(forgotten)?;
        self.request()
    }

    /// Replaces the list's file, and erases nothing.
    pub fn store_list(&self, forgotten: &Forgotten) -> Result<(), Error> {
        Ok(write_whole(&Forgotten::path(&self.path), &forgotten.to_json())?)
    }

    fn request(&mut self) -> Result<(), Error> {
        Request::of(&self.path).make().and_then(|()| self.await_request())
    }

    /// Waits for the service to meet any request, and takes its place if there is none or it ends.
    fn await_request(&mut self) -> Result<(), Error> {
        let request = Request::of(&self.path);
        while request.is_pending() {
            self.take_folder_if_free()?;
            match &self.folder {
                Some(folder) => request.meet(folder, Verdicts::if_any(&self.path)?.as_ref(), &Peers::default())?,
                None => thread::sleep(LOOK_EVERY),
            }
        }
        Ok(())
    }
}
