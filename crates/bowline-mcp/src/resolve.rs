//! From what the user wrote to what can be used: variables filled in, contradictions refused, secrets noted.

use std::collections::HashMap;
use std::time::Duration;

use bowline_core::Error;
use bowline_http::http::{HeaderName, HeaderValue, Uri};

use crate::ServerConfig;
use crate::secrets::{Secrets, names_key};
use crate::stdio::Program;

pub(crate) struct Resolved {
    pub place: Place,
    pub startup_limit: Duration,
    pub call_limit: Duration,
    pub secrets: Secrets,
}

pub(crate) enum Place {
    Stdio(Program),
    Http(Uri, HashMap<HeaderName, HeaderValue>),
}

pub(crate) fn resolve(config: &ServerConfig) -> Result<Resolved, Error> {
    let is_local = !config.args.is_empty() || !config.env.is_empty() || config.cwd.is_some();
    let mut secrets = Secrets::default();
    let place = match (&config.command, &config.url) {
        _ if config.transport.as_ref().is_some_and(|kind| kind.eq_ignore_ascii_case("sse")) => {
            Err(Error::config("the older `sse` transport is not supported; use the server's streamable HTTP address"))
        }
        (Some(command), None) if config.headers.is_empty() => program(command, config, &mut secrets),
        (Some(_), None) => Err(Error::config("`headers` go with `url`; a `command` takes `env`")),
        (None, Some(url)) if !is_local => address(url, config, &mut secrets),
        (None, Some(_)) => Err(Error::config("`args`, `env` and `cwd` go with `command`; a `url` takes `headers`")),
        _ => Err(Error::config("it needs exactly one of `command` and `url`")),
    }?;
    let seconds = |field, value: Option<u32>, default| match value.unwrap_or(default) {
        0 => Err(Error::config(format!("`{field}` must be at least 1"))),
        seconds => Ok(Duration::from_secs(seconds.into())),
    };
    let startup_limit = seconds("startup_timeout_seconds", config.startup_timeout_seconds, 30)?;
    Ok(Resolved { place, startup_limit, call_limit: seconds("timeout_seconds", config.timeout_seconds, 600)?, secrets })
}

fn program(command: &str, config: &ServerConfig, secrets: &mut Secrets) -> Result<Place, Error> {
    let mut env = Vec::new();
    for (name, value) in &config.env {
        let value = expand(value, secrets)?;
        secrets.add(&value);
        secrets.add_parts(&value, names_key(name));
        env.push((name.clone(), value));
    }
    let args: Vec<_> = config.args.iter().map(|arg| expand(arg, secrets)).collect::<Result<_, _>>()?;
    secrets.add_arguments(&args);
    Ok(Place::Stdio(Program {
        command: expand(command.trim(), secrets)?,
        args,
        cwd: config.cwd.as_ref().map(|cwd| expand(cwd, secrets)).transpose()?,
        env,
    }))
}

fn address(url: &str, config: &ServerConfig, secrets: &mut Secrets) -> Result<Place, Error> {
    let uri = expand(url.trim(), secrets)?.parse::<Uri>().ok();
    let uri = uri.filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
    let uri = uri.ok_or_else(|| Error::config("`url` is not an http:// or https:// address"))?;
    secrets.add_parts(&uri.to_string(), true);

    let mut headers = HashMap::new();
    for (name, value) in &config.headers {
        let value = expand(value, secrets)?;
        secrets.add_parts(&value, true);
        // The name is not quoted: `"Authorization: Bearer KEY": ""` is a likely way to get it wrong.
        let name = HeaderName::try_from(name.trim()).map_err(|_| Error::config("a name in `headers` is not valid"))?;
        let mut value = HeaderValue::try_from(value.trim())
            .map_err(|_| Error::config(format!("the header `{name}` holds a line break or a control character")))?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(Place::Http(uri, headers))
}

fn expand(text: &str, secrets: &mut Secrets) -> Result<String, Error> {
    fill_in(text, |name, default| {
        let value = std::env::var(name).ok().filter(|value| !value.is_empty() || default.is_none());
        value.iter().for_each(|value| secrets.add(value));
        let unset = || Error::config(format!("the environment variable `{name}` is not set"));
        value.or(default.map(String::from)).ok_or_else(unset)
    })
}

/// Replaces `${NAME}`, `${env:NAME}` and `${NAME:-default}` with what `value` gives for the name and the default.
pub(crate) fn fill_in<'a>(
    text: &'a str,
    mut value: impl FnMut(&'a str, Option<&str>) -> Result<String, Error>,
) -> Result<String, Error> {
    let (mut result, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        result += before;
        if before.ends_with('$') {
            result += "{";
            rest = after;
            continue;
        }
        let (inner, after) =
            after.split_once('}').ok_or_else(|| Error::config("a `${` has no `}`; write `$${` for `${`"))?;
        let (name, default) = inner.split_once(":-").map_or((inner, None), |(name, default)| (name, Some(default)));
        result += &value(name.strip_prefix("env:").unwrap_or(name), default)?;
        rest = after;
    }
    Ok(result + rest)
}
