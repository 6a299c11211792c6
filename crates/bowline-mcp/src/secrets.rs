//! What a server was given in confidence, and may repeat in an error.

use std::cmp::Reverse;
use std::path::Path;

/// Anything shorter is a word such as `true` or `Bearer`, and hiding it would garble the message.
const SHORTEST: usize = 8;
/// The endings of a flag, a field or a scheme that a key follows.
const KEY_NAMES: [&str; 9] =
    ["key", "token", "secret", "password", "credentials", "auth", "authorization", "bearer", "basic"];

#[derive(Clone, Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub(crate) fn add(&mut self, value: &str) {
        // A model must be able to read the paths in an error, such as those under `${HOME}`.
        let is_path = Path::new(value).is_absolute() && Path::new(value).exists();
        if value.trim().len() >= SHORTEST && !is_path {
            self.keep(value.trim());
        }
    }

    /// Adds the whole value of each flag that is named like a key, and the keys within any argument.
    pub(crate) fn add_arguments(&mut self, arguments: &[String]) {
        for (at, argument) in arguments.iter().enumerate() {
            let next = || arguments.get(at + 1).filter(|next| !next.starts_with("--")).map_or("", String::as_str);
            let (name, value) = argument.split_once('=').unwrap_or_else(|| (argument, next()));
            if names_key(name) {
                self.add(value);
            }
        }
        self.add_parts(&arguments.join(" "), false);
    }

    /// Adds the parts of `text` that are named or shaped like a key, or all of its words if it `is_private`.
    pub(crate) fn add_parts(&mut self, text: &str, is_private: bool) {
        let mut is_named = false;
        for word in text.split_whitespace() {
            is_named &= !word.starts_with("--");
            match word.split_once("://") {
                Some((_, address)) => self.add_address(address, is_private),
                None if is_private || is_named => self.add(word),
                None => {}
            }
            for part in word.split(['=', ':', ',', ';', '&', '"', '\'', '{', '}']).filter(|part| !part.is_empty()) {
                if is_named || looks_like_key(part) {
                    self.add(part);
                }
                is_named = names_key(part);
            }
        }
    }

    /// `address` is a URL without its scheme. Its host stays readable.
    fn add_address(&mut self, address: &str, is_private: bool) {
        // People paste passwords into a URL without escaping their `/`, `?` or `@`.
        let typed = address.rsplit_once('@').and_then(|(login, _)| login.split_once(':'));
        typed.into_iter().filter(|(user, _)| !user.contains('/')).for_each(|(_, password)| self.add(password));
        let (address, query) = address.split_once('?').unwrap_or((address, ""));
        let (authority, path) = address.split_once('/').unwrap_or((address, ""));
        let login = authority.rsplit_once('@').map_or("", |(login, _)| login);
        let password = login.split_once(':').map_or(login, |(_, password)| password);
        if login.contains(':') && !password.is_empty() {
            // Beside its user, even a short password is no ordinary word.
            self.keep(login);
        }
        let values = query.split('&').filter_map(|pair| Some(pair.split_once('=')?.1));
        let segments = path.split('/').filter(|segment| is_private || looks_like_key(segment));
        values.chain(segments).chain([password]).for_each(|part| self.add(part));
    }

    fn keep(&mut self, secret: &str) {
        self.0.push(secret.into());
        self.0.sort_by_key(|secret| Reverse(secret.len()));
    }

    pub(crate) fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text, secret| text.replace(secret, "[hidden]"))
    }
}

pub(crate) fn names_key(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    !name.contains('/') && KEY_NAMES.iter().any(|ending| name.ends_with(ending))
}

/// The words in the name of a package are shorter, or have no digit.
fn looks_like_key(part: &str) -> bool {
    let is_random = |run: &str| run.len() >= 12 && run.contains(|c: char| c.is_ascii_digit());
    !part.contains('/') && (part.starts_with("sk-") || part.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random))
}
