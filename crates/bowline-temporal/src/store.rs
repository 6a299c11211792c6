//! The object store that clients and workers share.

use std::fmt::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use bowline_context::StateBacking;
use bowline_core::{Error, ErrorKind, async_trait};
use futures::{StreamExt, TryStreamExt};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The longest name of a run or an agent, once it is escaped. File systems stop at 255 bytes.
const MAX_NAME: usize = 240;

/// Where conversations, large payloads, cut text and live text are kept. Every client and worker of a namespace must
/// be given the same one.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// let store = bowline_temporal::Store::folder(folder.path().join("agents"))?;
/// # Ok::<(), bowline_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Store {
    objects: Arc<dyn ObjectStore>,
    root: Path,
}

impl Store {
    /// A store in any [`ObjectStore`], such as an S3 bucket.
    pub fn new(objects: impl ObjectStore) -> Self {
        Self { objects: Arc::new(objects), root: Path::default() }
    }

    /// A store in a folder, which is made if need be. Each write is synced to the disk.
    ///
    /// # Errors
    /// When the folder cannot be made or opened.
    pub fn folder(path: impl AsRef<std::path::Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        std::fs::create_dir_all(path).map_err(|error| failed(path.display(), error))?;
        let folder = LocalFileSystem::new_with_prefix(path).map_err(|error| failed(path.display(), error))?;
        Ok(Self::new(folder.with_fsync(true)))
    }

    /// The part of the store under `name`, which may be any text.
    pub(crate) fn under(&self, name: &str) -> Self {
        Self { objects: self.objects.clone(), root: self.path(name) }
    }

    /// The part that holds all of one run.
    pub(crate) fn of_run(&self, id: &str) -> Self {
        self.under("runs").under(id)
    }

    /// The part where workers say which agents they have.
    pub(crate) fn of_agents(&self) -> Self {
        self.under("agents")
    }

    pub(crate) async fn put(&self, name: &str, bytes: Vec<u8>) -> Result<(), Error> {
        let path = self.path(name);
        self.objects.put(&path, bytes.into()).await.map(drop).map_err(|error| failed(path, error))
    }

    /// Stores `bytes` under a name of their own, which no other writer can have chosen.
    pub(crate) async fn add(&self, bytes: Vec<u8>) -> Result<String, Error> {
        let name = unique_name();
        self.put(&name, bytes).await.map(|()| name)
    }

    pub(crate) async fn get(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        let path = self.path(name);
        match async { self.objects.get(&path).await?.bytes().await }.await {
            Ok(bytes) => Ok(Some(bytes.into())),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(failed(path, error)),
        }
    }

    pub(crate) async fn put_json(&self, name: &str, value: &impl Serialize) -> Result<(), Error> {
        self.put(name, serde_json::to_vec(value).map_err(|error| failed(self.path(name), error))?).await
    }

    pub(crate) async fn get_json<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Error> {
        let read = |bytes: Vec<u8>| serde_json::from_slice(&bytes).map_err(|error| failed(self.path(name), error));
        self.get(name).await?.map(read).transpose()
    }

    /// The error for an object that must exist and does not.
    pub(crate) fn missing(&self, name: &str) -> Error {
        failed(self.path(name), "it is missing; do all clients and workers share one store?")
    }

    /// The names of the objects here, in order.
    pub(crate) async fn names(&self) -> Result<Vec<String>, Error> {
        let listed = self.objects.list_with_delimiter(Some(&self.root)).await;
        let objects = listed.map_err(|error| failed(&self.root, error))?.objects;
        let mut names: Vec<_> = objects.iter().filter_map(|object| object.location.filename()).map(unescape).collect();
        names.sort();
        Ok(names)
    }

    /// Deletes everything here.
    pub(crate) async fn clear(&self) -> Result<(), Error> {
        let paths = self.objects.list(Some(&self.root)).map_ok(|object| object.location).boxed();
        let deleted = self.objects.delete_stream(paths).try_for_each(async |_| Ok(()));
        deleted.await.map_err(|error| failed(&self.root, error))
    }

    fn path(&self, name: &str) -> Path {
        self.root.clone().join(escape(name))
    }
}

impl fmt::Debug for Store {
    /// A store's own `Debug` may show its credentials.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").finish_non_exhaustive()
    }
}

/// Keeps the text that is cut from a run's context.
pub(crate) struct CutText(pub Store);

#[async_trait]
impl StateBacking for CutText {
    async fn put(&self, key: &str, text: &str) -> Result<(), Error> {
        patiently(|| self.0.put(key, text.into())).await
    }

    async fn get(&self, key: &str) -> Result<Option<String>, Error> {
        let text = self.0.get(key).await?.map(String::from_utf8).transpose();
        text.map_err(|error| failed(self.0.path(key), error))
    }
}

/// Tries for about 13 s, which is within the time after which a step counts as lost. This is for what cannot be had
/// again if it fails, such as the result of a step.
pub(crate) async fn patiently<T, F: Future<Output = Result<T, Error>>>(attempt: impl Fn() -> F) -> Result<T, Error> {
    for doublings in 0..7 {
        match attempt().await {
            Err(_) => tokio::time::sleep(Duration::from_millis(100 << doublings)).await,
            done => return done,
        }
    }
    attempt().await
}

pub(crate) fn unique_name() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// Checks that `name` can name a folder. `what` says what it is the name of.
pub(crate) fn check_name(what: &str, name: &str) -> Result<(), Error> {
    match escape(name).len() {
        0 => Err(Error::config(format!("the {what} is empty"))),
        1..=MAX_NAME => Ok(()),
        length => Err(Error::config(format!(
            "the {what} is too long: it counts {length} and may count {MAX_NAME}, \
             where a-z, 0-9, `-` and `_` count 1 and every other byte 3"
        ))),
    }
}

/// One path segment for each name, which stays distinct where a file system ignores letter case.
fn escape(name: &str) -> String {
    let mut escaped = String::with_capacity(name.len());
    for byte in name.bytes() {
        match byte {
            b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' => escaped.push(byte.into()),
            _ => drop(write!(escaped, "={byte:02x}")),
        }
    }
    escaped
}

fn unescape(escaped: &str) -> String {
    let mut parts = escaped.split('=');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for (code, plain) in parts.filter_map(|part| part.split_at_checked(2)) {
        bytes.extend(u8::from_str_radix(code, 16).into_iter().chain(plain.bytes()));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn failed(place: impl fmt::Display, cause: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Storage, format!("{place}: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn any_name_stays_in_its_own_place() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::folder(folder.path()).unwrap().under("here");
        let mut names = ["a", "A", "..", "../a", "a/b", "=41", "a#1", "søk", " "];
        for name in names {
            store.put(name, name.into()).await.unwrap();
        }
        for name in names {
            assert_eq!(store.get(name).await.unwrap(), Some(name.into()));
        }
        names.sort();
        assert_eq!(store.names().await.unwrap(), names);
    }

    #[tokio::test]
    async fn clearing_a_run_spares_one_whose_id_begins_alike() {
        let store = Store::new(object_store::memory::InMemory::new());
        for id in ["job", "job-2", "job/2"] {
            store.of_run(id).put("x", vec![1]).await.unwrap();
        }
        store.of_run("job").clear().await.unwrap();
        for (id, left) in [("job", false), ("job-2", true), ("job/2", true)] {
            assert_eq!(store.of_run(id).get("x").await.unwrap().is_some(), left, "{id}");
        }
    }
}
