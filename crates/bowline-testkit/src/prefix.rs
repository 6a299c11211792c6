//! Checks that requests only ever append, which is what a vendor's prompt cache needs.

use bowline_core::StreamConfig;
use serde_json::{Value, json};

use crate::received::{BLOCKS, MESSAGES};
use crate::snapshot::encoded;
use crate::{ReceivedRequest, difference};

/// What precedes the messages in a prompt, on any protocol.
const HEAD: [&str; 6] = ["model", "tools", "toolConfig", "system", "instructions", "systemInstruction"];
/// The lists in which cache markers occur. Arguments and schemas, which may use any key, are under other names.
const MARKED: [&str; 6] = ["tools", "system", "messages", "input", "content", "output"];
const MARKERS: [&str; 2] = ["cache_control", "prompt_cache_breakpoint"];

/// A request whose JSON body can be had.
pub trait RequestBody {
    /// The body as it goes on the wire.
    fn request_body(&self) -> Value;

    /// The path of its URL, if that is known. On Gemini, Vertex and Bedrock, only the path names the model.
    fn request_path(&self) -> Option<String> {
        None
    }
}

impl RequestBody for Value {
    fn request_body(&self) -> Value {
        self.clone()
    }
}

impl RequestBody for ReceivedRequest {
    fn request_body(&self) -> Value {
        self.body.clone()
    }

    fn request_path(&self) -> Option<String> {
        self.path.split('?').next().map(String::from)
    }
}

/// Panics when the request cannot be encoded.
impl RequestBody for StreamConfig {
    fn request_body(&self) -> Value {
        serde_json::from_slice(&encoded(self).body.to_vec()).expect("an encoded body is JSON")
    }

    fn request_path(&self) -> Option<String> {
        Some(encoded(self).url.path().into())
    }
}

/// Asserts what [`check_keeps_prefix`] checks.
///
/// # Panics
/// With the place where the prefix broke.
#[track_caller]
pub fn assert_keeps_prefix(requests: &[impl RequestBody]) {
    if let Err(breach) = check_keeps_prefix(requests) {
        panic!("{breach}");
    }
}

/// Checks that each request repeats the model, tools, system text and messages of the one before, cache markers aside.
///
/// ```
/// use bowline_core::{ModelConfig, StreamConfig};
///
/// let at = |time: &str| {
///     let request = StreamConfig::for_model(ModelConfig::claude_sonnet_5_5()).with_messages(["Hi".into()]);
///     request.with_system_prompt(format!("It is {time}."))
/// };
/// let breach = bowline_testkit::check_keeps_prefix(&[at("9:00"), at("9:01")]).unwrap_err();
/// assert!(breach.contains("request 1 breaks the cached prefix of request 0 at body.system"));
/// ```
///
/// # Errors
/// The first breach: which request, the JSON path, and the text on both sides. Fewer than two requests, or a body with
/// no messages, prove nothing and are errors too.
pub fn check_keeps_prefix(requests: &[impl RequestBody]) -> Result<(), String> {
    if requests.len() < 2 {
        return Err(format!("a prefix is kept between two requests or more, and there are {}", requests.len()));
    }
    let mut before: Option<Value> = None;
    for (index, request) in requests.iter().enumerate() {
        let mut body = request.request_body();
        if !MESSAGES.iter().any(|name| body[name].is_array()) {
            return Err(format!("request {index} has no list of messages"));
        }
        let [first, path] = [&requests[0], request].map(RequestBody::request_path);
        if path != first {
            return Err(format!("request {index} breaks the cached prefix by going to {}", path.unwrap_or_default()));
        }
        remove_markers(&mut body);
        if let Some(place) = before.and_then(|before| breach(&before, body.clone())) {
            return Err(format!("request {index} breaks the cached prefix of request {} {place}", index - 1));
        }
        before = Some(body);
    }
    Ok(())
}

fn breach(old: &Value, mut new: Value) -> Option<String> {
    for name in MESSAGES {
        let (Some(old), Some(new)) = (old[name].as_array(), new.get_mut(name).and_then(Value::as_array_mut)) else {
            continue;
        };
        new.truncate(old.len());
        // Neighbours of one role are merged, so the last message may have grown.
        for list in BLOCKS {
            let blocks = new.last_mut().and_then(|last| last.get_mut(list)?.as_array_mut());
            if let (Some(blocks), Some(old)) = (blocks, old.last().and_then(|last| last[list].as_array())) {
                blocks.truncate(old.len());
            }
        }
    }
    let mut sections = HEAD.iter().chain(&MESSAGES);
    sections.find_map(|name| difference::first(&format!("body.{name}"), &old[name], &new[name], str::eq))
}

/// Also writes plain text as a list of one part, since a marker can only be put on a part.
fn remove_markers(value: &mut Value) {
    let Some(object) = value.as_object_mut() else { return };
    let is_call = object.get("type").is_some_and(|kind| kind == "tool_use");
    object.retain(|key, _| !MARKERS.contains(&key.as_str()));
    for (key, child) in object {
        if key == "toolConfig" {
            remove_markers(child);
        } else if key == "type" && matches!(child.as_str(), Some("input_text" | "output_text")) {
            *child = "text".into();
        } else if MARKED.contains(&key.as_str()) && !is_call {
            if child.is_string() {
                *child = json!([{"type": "text", "text": child.take()}]);
            }
            if let Some(list) = child.as_array_mut() {
                list.retain(|item| item.get("cachePoint").is_none());
                list.iter_mut().for_each(remove_markers);
            }
        }
    }
}
