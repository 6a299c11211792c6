//! The request body.

use bowline_core::{CacheTtl, ClaudeCompat, ClaudeThinking, Endpoint, Error, Image, Reasoning, ThinkingLevel};

use crate::adapter::{Request, refuse};
use crate::claude;
use crate::fit::{Answer, History, Part, Piece, Speaker, Tool, wire_name};
use crate::schema::OutputDialect;
use crate::writer::{Document, Writer};

/// What the model's family takes beyond the common ground.
#[derive(Clone, Copy)]
struct Family {
    /// The block that marks a cache point, if it caches and that is wanted.
    cache_point: Option<&'static str>,
    caches_tools: bool,
    /// A result may have a status, may hold images, and may share its message with other content.
    rich_results: bool,
}

impl Family {
    fn of(request: &Request<'_>, claude: Option<ClaudeCompat>) -> Self {
        let (cache, nova) = (&request.config.cache_config, request.id.contains("amazon.nova"));
        let for_an_hour = cache.ttl == CacheTtl::Hour && claude.is_some_and(|claude| claude.supports_hour_cache);
        let point = match for_an_hour {
            true => r#"{"cachePoint":{"type":"default","ttl":"1h"}}"#,
            false => r#"{"cachePoint":{"type":"default"}}"#,
        };
        let caches = cache.enabled && claude.map_or(nova, |claude| claude.supports_cache_points);
        Self { cache_point: caches.then_some(point), caches_tools: !nova, rich_results: nova || claude.is_some() }
    }

    fn mark<'w>(&self, out: &'w mut Writer, here: bool) -> &'w mut Writer {
        match self.cache_point.filter(|_| here) {
            Some(point) => out.item(point),
            None => out,
        }
    }
}

pub(super) fn encode(request: &Request<'_>, body: &mut Document<'_>) -> Result<(), Error> {
    let claude = request.config.claude_compat();
    let (family, thinking) = (Family::of(request, claude), claude::thinking(request, claude.as_ref())?);
    if request.temperature.is_some() && claude.is_some() && request.config.thinking_level != ThinkingLevel::Off {
        return Err(refuse("Claude takes no `temperature` while `thinking_level` is on; remove one of them"));
    }

    body.field("inferenceConfig", |out| {
        out.raw(r#"{"maxTokens":"#).value(&request.max_tokens);
        if let Some(temperature) = request.temperature {
            out.raw(r#","temperature":"#).value(&temperature);
        }
        out.raw("}")
    });
    if let Some(setting) = thinking {
        // GovCloud refuses `display`.
        let gov = matches!(&request.model.endpoint, Endpoint::Bedrock { region } if region.starts_with("us-gov-"));
        body.field("additionalModelRequestFields", |out| {
            claude::write_thinking(out.raw(r#"{"thinking":"#), setting, !gov);
            if let ClaudeThinking::Effort(effort) = setting {
                out.raw(r#","output_config":{"effort":"#).value(effort).raw("}");
            }
            out.raw("}")
        });
    }
    if let Some(output) = &request.config.output_schema {
        let schema = OutputDialect::CLAUDE.adapt(output)?;
        body.field("outputConfig", |out| {
            out.raw(r#"{"textFormat":{"type":"json_schema","structure":{"jsonSchema":{"name":""#);
            out.raw(&wire_name(&output.name)).raw(r#"","schema":"#).value(schema.as_str()).raw("}}}}")
        });
    }
    if !request.tools.is_empty() {
        body.field("toolConfig", |out| {
            out.raw(r#"{"tools":["#);
            request.tools.iter().for_each(|each| tool(out, each));
            family.mark(out, request.system.is_none() && family.caches_tools).raw("]}")
        });
    }
    if let Some(system) = request.system {
        body.field("system", |out| family.mark(out.raw(r#"[{"text":"#).value(system).raw("}"), true).raw("]"));
    }
    body.field("messages", |out| messages(out, request.history, family));
    Ok(())
}

fn tool(out: &mut Writer, tool: &Tool<'_>) {
    out.item(r#"{"toolSpec":{"name":""#).raw(&tool.name).raw("\"");
    if let Some(description) = tool.description {
        out.raw(r#","description":"#).text(description);
    }
    out.raw(r#","inputSchema":{"json":"#).json(&tool.parameters).raw("}}}");
}

/// Roles must alternate, so neighbours of one role share a message.
fn messages<'w>(out: &'w mut Writer, history: &History<'_>, family: Family) -> &'w mut Writer {
    let (marked, mut at) = (claude::marked_turns(history), 0);
    let is_model = |speaker| speaker == Speaker::Assistant;
    out.raw("[");
    for turns in history.turns.chunk_by(|a, b| is_model(a.speaker) == is_model(b.speaker)) {
        out.item(match is_model(turns[0].speaker) {
            true => r#"{"role":"assistant","content":["#,
            false => r#"{"role":"user","content":["#,
        });
        for (nth, turn) in turns.iter().enumerate() {
            let parts = history.parts(turn);
            parts.iter().for_each(|part| block(out, history, part, family));
            if turn.speaker == Speaker::Tools && !family.rich_results {
                if nth + 1 < turns.len() || history.result_images(parts).next().is_some() {
                    out.raw(r#"]},{"role":"assistant","content":[{"text":"I have the results."}]},"#);
                    out.raw(r#"{"role":"user","content":["#);
                }
                history.result_images(parts).for_each(|each| image(out, each));
            }
            // Nova takes no cache point straight after a call or a result.
            family.mark(out, marked.contains(&Some(at)) && (family.caches_tools || turn.speaker == Speaker::User));
            at += 1;
        }
        out.raw("]}");
    }
    out.raw("]")
}

fn block(out: &mut Writer, history: &History<'_>, part: &Part<'_>, family: Family) {
    match part {
        Part::Text { text, .. } => _ = out.item(r#"{"text":"#).text(text).raw("}"),
        Part::Image(each) => image(out, each),
        Part::Reasoning(each) => reasoning(out, each),
        Part::Call(call) => {
            out.item(r#"{"toolUse":{"toolUseId":""#).raw(&call.id).raw(r#"","name":""#).raw(&call.name);
            out.raw(r#"","input":"#).bytes(&call.stored.arguments.as_json_object()).raw("}}");
        }
        Part::Result(answer) => result(out, answer, history.content(answer), family),
        Part::Unknown(json) => _ = out.item("").json(json),
    }
}

fn image(out: &mut Writer, image: &Image) {
    out.item(r#"{"image":{"format":""#).raw(image.format().media_type().trim_start_matches("image/"));
    out.raw(r#"","source":{"bytes":""#).bytes(image.base64()).raw("\"}}}");
}

fn reasoning(out: &mut Writer, reasoning: &Reasoning) {
    out.item(r#"{"reasoningContent":"#);
    match &reasoning.opaque {
        Some(redacted) if !claude::is_signature(redacted) => out.json(redacted),
        signature => {
            out.raw(r#"{"reasoningText":{"text":"#).text(&reasoning.text);
            if let Some(signature) = signature {
                out.raw(r#","signature":"#).json(signature);
            }
            out.raw("}}")
        }
    }
    .raw("}");
}

fn result(out: &mut Writer, answer: &Answer<'_>, content: &[Piece<'_>], family: Family) {
    out.item(r#"{"toolResult":{"toolUseId":""#).raw(&answer.call.id).raw(r#"","content":["#);
    if answer.is_error && !family.rich_results {
        out.raw(r#"{"text":"Error:"}"#);
    }
    for piece in content {
        match piece {
            Piece::Text(text) => _ = out.item(r#"{"text":"#).text(text).raw("}"),
            Piece::Image(each) if family.rich_results => image(out, each),
            Piece::Image(_) => _ = out.item(r#"{"text":"[An image, which follows the results.]"}"#),
        }
    }
    out.raw(if answer.is_error && family.rich_results { r#"],"status":"error"}}"# } else { "]}}" });
}
