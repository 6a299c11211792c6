//! The request body.

use bowline_core::{AnthropicVersion, CacheTtl, ClaudeThinking, Error, Image, Reasoning};

use crate::adapter::Request;
use crate::claude;
use crate::fit::{Answer, History, Part, Piece, Speaker, Tool};
use crate::schema::OutputDialect;
use crate::writer::{Document, Writer};

pub(super) fn encode(request: &Request<'_>, body: &mut Document<'_>) -> Result<(), Error> {
    let config = request.config;
    let compat = config.claude_compat().unwrap_or_default();
    let thinking = claude::thinking(request, Some(&compat))?;
    let schema = config.output_schema.as_ref().map(|output| OutputDialect::CLAUDE.adapt(output)).transpose()?;
    let marker = match config.cache_config.ttl {
        _ if !config.cache_config.enabled => "",
        CacheTtl::Short => r#","cache_control":{"type":"ephemeral"}"#,
        CacheTtl::Hour => r#","cache_control":{"type":"ephemeral","ttl":"1h"}"#,
    };

    if super::on_vertex(request.model) {
        // Only the older version has a name of its own there.
        let is_older = compat.api_version == AnthropicVersion::V2023;
        body.value("anthropic_version", if is_older { "vertex-2023-10-16" } else { compat.api_version.as_str() });
    } else {
        body.value("model", request.id);
    }
    body.value("max_tokens", &request.max_tokens).value("stream", &true);
    if let Some(setting) = thinking {
        body.field("thinking", |out| claude::write_thinking(out, setting, true));
    }
    let effort = if let Some(ClaudeThinking::Effort(effort)) = thinking { Some(effort) } else { None };
    if effort.is_some() || schema.is_some() {
        body.field("output_config", |out| {
            out.raw("{");
            if let Some(effort) = effort {
                out.item(r#""effort":"#).value(effort);
            }
            if let Some(schema) = &schema {
                out.item(r#""format":{"type":"json_schema","schema":"#).json(schema).raw("}");
            }
            out.raw("}")
        });
    }
    if !request.tools.is_empty() {
        body.field("tools", |out| tools(out, request.tools, if request.system.is_some() { "" } else { marker }));
    }
    if let Some(system) = request.system {
        body.field("system", |out| out.raw(r#"[{"type":"text","text":"#).value(system).raw(marker).raw("}]"));
    }
    body.field("messages", |out| messages(out, request.history, marker));
    Ok(())
}

fn tools<'w>(out: &'w mut Writer, tools: &[Tool<'_>], marker: &str) -> &'w mut Writer {
    out.raw("[");
    for (number, tool) in (1..).zip(tools) {
        out.item(r#"{"name":""#).raw(&tool.name).raw("\"");
        if let Some(description) = tool.description {
            out.raw(r#","description":"#).text(description);
        }
        out.raw(r#","input_schema":"#).json(&tool.parameters);
        out.raw(if number == tools.len() { marker } else { "" }).raw("}");
    }
    out.raw("]")
}

fn messages<'w>(out: &'w mut Writer, history: &History<'_>, marker: &str) -> &'w mut Writer {
    let marked = claude::marked_turns(history);
    out.raw("[");
    for (at, turn) in history.turns.iter().enumerate() {
        out.item(match turn.speaker {
            Speaker::Assistant => r#"{"role":"assistant","content":["#,
            Speaker::User | Speaker::Tools => r#"{"role":"user","content":["#,
        });
        let parts = history.parts(turn);
        let takes_marker = |part: &Part<'_>| !matches!(part, Part::Reasoning(_) | Part::Unknown(_));
        let marked_part = marked.contains(&Some(at)).then(|| parts.iter().rposition(takes_marker)).flatten();
        for (position, part) in parts.iter().enumerate() {
            block(out, history, part, if marked_part == Some(position) { marker } else { "" });
        }
        out.raw("]}");
    }
    out.raw("]")
}

/// The opaque data of text is its `citations`, and that of a call its `caller`.
fn block(out: &mut Writer, history: &History<'_>, part: &Part<'_>, marker: &str) {
    let (name, opaque) = match part {
        Part::Reasoning(reasoning) => return thinking(out, reasoning),
        Part::Unknown(json) => {
            out.item("").json(json);
            return;
        }
        Part::Text { text, opaque, .. } => {
            out.item(r#"{"type":"text","text":"#).text(text);
            (r#","citations":"#, *opaque)
        }
        Part::Call(call) => {
            out.item(r#"{"type":"tool_use","id":""#).raw(&call.id).raw(r#"","name":""#).raw(&call.name);
            out.raw(r#"","input":"#).bytes(&call.stored.arguments.as_json_object());
            (r#","caller":"#, call.opaque())
        }
        Part::Image(image) => {
            open_image(out, image);
            ("", None)
        }
        Part::Result(answer) => {
            open_result(out, answer, history.content(answer));
            ("", None)
        }
    };
    if let Some(opaque) = opaque {
        out.raw(name).json(opaque);
    }
    out.raw(marker).raw("}");
}

fn thinking(out: &mut Writer, reasoning: &Reasoning) {
    match &reasoning.opaque {
        Some(signature) if claude::is_signature(signature) => {
            out.item(r#"{"type":"thinking","thinking":"#).text(&reasoning.text);
            out.raw(r#","signature":"#).json(signature).raw("}");
        }
        Some(redacted) => _ = out.item("").json(redacted),
        None => {}
    }
}

fn open_image<'w>(out: &'w mut Writer, image: &Image) -> &'w mut Writer {
    out.item(r#"{"type":"image","source":{"type":"base64","media_type":""#).raw(image.format().media_type());
    out.raw(r#"","data":""#).bytes(image.base64()).raw("\"}")
}

fn open_result(out: &mut Writer, answer: &Answer<'_>, content: &[Piece<'_>]) {
    out.item(r#"{"type":"tool_result","tool_use_id":""#).raw(&answer.call.id).raw(r#"","content":"#);
    if let [Piece::Text(text)] = content {
        out.text(text);
    } else {
        out.raw("[");
        for piece in content {
            match piece {
                Piece::Text(text) => out.item(r#"{"type":"text","text":"#).text(text),
                Piece::Image(image) => open_image(out, image),
            }
            .raw("}");
        }
        out.raw("]");
    }
    if answer.is_error {
        out.raw(r#","is_error":true"#);
    }
}
