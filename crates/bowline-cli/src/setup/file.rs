//! Which configuration file applies, and whether it may.

use std::path::{Path, PathBuf};
use std::{fs, io};

use bowline::{Config, Error};

use super::{config_folder, trust};
use crate::terminal::clean;

pub const NAME: &str = "bowline.toml";

pub struct ConfigFile {
    pub path: PathBuf,
    /// The file is read once, so that what is trusted is what is used.
    pub text: String,
    pub config: Config,
    /// What it asks for that the user has not agreed to.
    pub demands: Vec<String>,
}

/// The file that was named, else the one in the current folder, else the user's own.
pub fn find(named: Option<&Path>) -> Result<Option<ConfigFile>, Error> {
    match (named, own_file()) {
        (Some(path), _) => read(path).map(Some),
        (None, _) if exists(Path::new(NAME)) => in_current_folder().map(Some),
        (None, own) => own.as_deref().map(read).transpose(),
    }
}

/// The file in the current folder, which may be a stranger's.
pub fn in_current_folder() -> Result<ConfigFile, Error> {
    // The folder is part of what is trusted, so a link to a trusted file elsewhere gains nothing.
    let folder = fs::canonicalize(".").map_err(|cause| unreadable(Path::new("."), &cause))?;
    let path = folder.join(NAME);
    if !fs::metadata(&path).map_err(|cause| unreadable(&path, &cause))?.is_file() {
        return Err(Error::config(format!("{} is not a regular file", path.display())));
    }
    let (mut file, own) = (read(&path)?, own_file());
    let is_own = config_folder().and_then(|own| fs::canonicalize(own).ok()) == Some(folder);
    if !is_own && !trust::is_trusted(&file) {
        file.demands = trust::demands(&file.text);
        file.demands.extend(own.map(|own| format!("take the place of your own settings in {}", own.display())));
    }
    Ok(file)
}

impl ConfigFile {
    pub fn into_trusted(self) -> Result<Config, Error> {
        match self.distrust() {
            Some(why) => Err(Error::config(why)),
            None => Ok(self.config),
        }
    }

    /// Why the file cannot be used yet, and what to do about it.
    pub fn distrust(&self) -> Option<String> {
        (!self.demands.is_empty()).then(|| {
            format!(
                "{} is not trusted, and it asks to:\n{}\
                 If you agree, run `bowline config trust`. To go on without the file, pass --no-config.",
                clean::exact(&self.path.to_string_lossy()),
                self.listed_demands()
            )
        })
    }

    pub fn listed_demands(&self) -> String {
        self.demands.iter().map(|demand| format!("  - {}\n", clean::exact(demand))).collect()
    }
}

pub fn own_file() -> Option<PathBuf> {
    config_folder().map(|folder| folder.join(NAME)).filter(|path| exists(path))
}

/// A broken link counts, so that it is reported and not passed over.
fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn read(path: &Path) -> Result<ConfigFile, Error> {
    let text = Config::read_text(path)?;
    let config = Config::parse(&text, &path.to_string_lossy())?;
    Ok(ConfigFile { path: path.into(), text, config, demands: Vec::new() })
}

fn unreadable(path: &Path, cause: &io::Error) -> Error {
    Error::config(format!("cannot read {}: {cause}", path.display()))
}
