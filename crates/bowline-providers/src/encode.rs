//! From a [`StreamConfig`] to the request on the wire, as a pure function.

use std::sync::Arc;

use bowline_core::{Error, ModelConfig, Origin, Protocol, StreamConfig};
use bowline_http::http::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use bowline_http::http::{HeaderMap, Method};

use crate::adapter::{AnyDecoder, Request, adapter_for, refuse};
use crate::decode::Assembler;
use crate::encoded::EncodedRequest;
use crate::writer::Document;
use crate::{endpoint, failure, fit};

/// The exact request that [`HttpProvider`](crate::HttpProvider) sends for `config`, before credentials are added.
///
/// It needs no key, network or runtime, and gives the same bytes every time.
///
/// ```
/// use bowline_core::{Message, ModelConfig, StreamConfig};
///
/// # #[cfg(feature = "anthropic")] {
/// let config = StreamConfig::for_model(ModelConfig::claude_sonnet_5_5()).with_messages([Message::user("Hello")]);
/// let request = bowline_providers::encode_request(&config)?;
/// assert_eq!(request.url, "https://api.anthropic.com/v1/messages");
/// assert!(request.body_pretty().contains(r#""text": "Hello""#));
/// # }
/// # Ok::<(), bowline_core::Error>(())
/// ```
///
/// # Errors
/// `Config` for a model configuration that cannot work, and `InvalidRequest` for a setting that the vendor is certain
/// to reject. Either names the setting.
pub fn encode_request(config: &StreamConfig) -> Result<EncodedRequest, Error> {
    prepare(config).map(|prepared| prepared.request)
}

/// A request, and what reads its response.
pub(crate) struct Prepared {
    pub request: EncodedRequest,
    pub decoder: AnyDecoder,
    pub reply: Assembler,
}

pub(crate) fn model_of(config: &StreamConfig) -> Result<&ModelConfig, Error> {
    config.model_config.as_ref().ok_or_else(|| Error::config("`model_config` is not set, so there is no server to ask"))
}

pub(crate) fn prepare(config: &StreamConfig) -> Result<Prepared, Error> {
    let model = model_of(config)?;
    let adapter = adapter_for(model.protocol)?;
    let id = config.model.trim();
    if id.is_empty() {
        return Err(Error::config("`model` is empty"));
    }
    let (max_tokens, temperature) = (max_tokens(config, model)?, temperature(config, model)?);
    let url = endpoint::url(model, id)?;
    let origin = shared(Origin { protocol: model.protocol, host: endpoint::host(&url), model: id.to_owned() }, config);

    let rules = adapter.rules(config, model);
    let (tools, renamed) = fit::fit_tools(&config.tools)?;
    let messages = match rules.calls_need_tools && tools.is_empty() {
        true => fit::narrate_calls(&config.messages),
        false => config.messages.as_slice().into(),
    };
    let system = Some(config.system_prompt.as_str()).filter(|prompt| !prompt.trim_start().is_empty());
    let history = fit::fit(system.unwrap_or_default(), &tools, &messages, &origin, &rules);
    if history.turns.is_empty() {
        return Err(refuse("`messages` holds nothing to send"));
    }

    let request = Request { config, model, id, system, tools: &tools, history: &history, max_tokens, temperature };
    let capacity = config.system_prompt.len() + 512 * (tools.len() + 1) + 192 * history.turns.len();
    let mut body = Document::new(&model.extra_body, capacity);
    adapter.encode(&request, &mut body)?;
    let headers = headers(&request, adapter.header(&request))?;
    Ok(Prepared {
        request: EncodedRequest { method: Method::POST, url, headers, body: body.finish().into() },
        decoder: adapter.decoder(&request),
        reply: Assembler::new(origin, history.prefix, renamed, config.messages.len()),
    })
}

/// The replies of one target share their origin, so that it is held once and compared by its address.
fn shared(origin: Origin, config: &StreamConfig) -> Arc<Origin> {
    let mut earlier = config.messages.iter().rev().filter_map(|message| message.reply()?.origin.as_ref());
    earlier.find(|earlier| ***earlier == origin).map_or_else(|| Arc::new(origin), Arc::clone)
}

fn max_tokens(config: &StreamConfig, model: &ModelConfig) -> Result<u32, Error> {
    match (config.output_cap().unwrap_or(0), model.output_limit) {
        (0, _) => Err(refuse("`max_tokens` is 0")),
        (cap, Some(limit)) if cap > limit => {
            Err(refuse(format!("`max_tokens` is {cap}, but {:?} writes at most {limit}", config.model)))
        }
        (cap, _) => Ok(cap),
    }
}

fn temperature(config: &StreamConfig, model: &ModelConfig) -> Result<Option<f64>, Error> {
    // Through its shortest decimal form, since widening 0.7 gives 0.699999988….
    let temperature = config.temperature.and_then(|narrow| narrow.to_string().parse().ok()).or(model.temperature);
    model.check_sampling(temperature.is_some(), model.seed.is_some())?;
    let highest = match model.protocol {
        Protocol::Bedrock => 1.0,
        Protocol::Gemini => 2.0,
        // Local servers take more than the vendors do.
        _ if model.key_variables().is_empty() => f64::MAX,
        _ => 2.0,
    };
    match temperature {
        Some(value) if !value.is_finite() || value < 0.0 => {
            Err(refuse(format!("`temperature` is {value}, but must be a number from 0 up")))
        }
        Some(value) if value > highest => {
            Err(refuse(format!("`temperature` is {value}, but this vendor takes at most {highest}")))
        }
        _ => Ok(temperature),
    }
}

fn headers(request: &Request<'_>, own: Option<(&'static str, &'static str)>) -> Result<HeaderMap, Error> {
    let mut headers = HeaderMap::with_capacity(8);
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    if let Some((name, value)) = own {
        headers.insert(HeaderName::from_static(name), HeaderValue::from_static(value));
    }
    if let Some(name) = &request.model.session_header {
        set_header(&mut headers, name, &request.cache_key())?;
    }
    for (name, value) in &request.model.headers {
        set_header(&mut headers, name, value)?;
    }
    Ok(headers)
}

/// Sets a header from outside. An error names the header, and never shows its value.
pub(crate) fn set_header(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), Error> {
    let refused = |problem| Error::config(format!("the header {name:?} {problem}"));
    let header = HeaderName::try_from(name.trim()).map_err(|_| Error::config("a name in `headers` is not legal"))?;
    if ["content-length", "transfer-encoding"].contains(&header.as_str()) {
        return Err(refused("is set by the client"));
    }
    let mut value =
        HeaderValue::try_from(value.trim()).map_err(|_| refused("holds a line break or another control character"))?;
    value.set_sensitive(failure::is_secret_name(header.as_str()));
    headers.try_insert(header, value).map(drop).map_err(|_| refused("is one too many"))
}
