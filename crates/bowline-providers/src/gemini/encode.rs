//! The request body.

use bowline_core::{Error, GeminiThinking, GoogleCompat, Image, Json};

use crate::adapter::{Request, refuse};
use crate::decode::is_made_up;
use crate::fit::{Answer, Call, History, Part, Piece, Speaker, Tool, Turn};
use crate::schema::OutputDialect;
use crate::writer::{Document, Writer};

/// What Google documents for a call that the model did not sign.
const UNSIGNED: &str = r#","thoughtSignature":"skip_thought_signature_validator""#;

pub(super) fn encode(request: &Request<'_>, body: &mut Document<'_>) -> Result<(), Error> {
    let (config, compat) = (request.config, request.config.google_compat());
    let schema = config.output_schema.as_ref().map(|output| OutputDialect::GEMINI.adapt(output)).transpose()?;
    if schema.is_some() && !request.tools.is_empty() && !compat.supports_schema_with_tools {
        return Err(refuse(format!("{:?} takes `output_schema` or `tools`, but not both", request.id)));
    }
    if let Some(seed) = request.model.seed.filter(|seed| i32::try_from(*seed).is_err()) {
        return Err(refuse(format!("`seed` is {seed}, but Gemini takes at most {}", i32::MAX)));
    }

    body.field("generationConfig", |out| generation(out, request, &compat, schema.as_ref()));
    if !request.tools.is_empty() {
        body.field("tools", |out| {
            out.raw(r#"[{"functionDeclarations":["#);
            request.tools.iter().for_each(|each| tool(out, each));
            out.raw("]}]")
        });
    }
    if let Some(system) = request.system {
        body.field("systemInstruction", |out| out.raw(r#"{"parts":[{"text":"#).value(system).raw("}]}"));
    }
    body.field("contents", |out| {
        out.raw("[");
        request.history.turns.iter().for_each(|turn| content(out, request.history, turn, &compat));
        out.raw("]")
    });
    Ok(())
}

fn generation<'w>(
    out: &'w mut Writer,
    request: &Request<'_>,
    compat: &GoogleCompat,
    schema: Option<&Json>,
) -> &'w mut Writer {
    let thinking = request.config.thinking_level.for_gemini(compat.thinking).map(|thinking| match thinking {
        // Thinking counts against the cap, so a budget as large could leave no answer.
        GeminiThinking::Budget(budget) => GeminiThinking::Budget(request.fit_budget(budget, 512)),
        level => level,
    });
    out.raw(r#"{"maxOutputTokens":"#).value(&request.max_tokens);
    if let Some(temperature) = request.temperature {
        out.raw(r#","temperature":"#).value(&temperature);
    }
    if let Some(seed) = request.model.seed {
        out.raw(r#","seed":"#).value(&seed);
    }
    if let Some(thinking) = thinking {
        out.raw(r#","thinkingConfig":{"includeThoughts":true,"#);
        match thinking {
            GeminiThinking::Level(level) => out.raw(r#""thinkingLevel":"#).value(level),
            GeminiThinking::Budget(budget) => out.raw(r#""thinkingBudget":"#).value(&budget),
        }
        .raw("}");
    }
    if let Some(schema) = schema {
        out.raw(r#","responseMimeType":"application/json","responseJsonSchema":"#).json(schema);
    }
    out.raw("}")
}

fn tool(out: &mut Writer, tool: &Tool<'_>) {
    out.item(r#"{"name":""#).raw(&tool.name).raw("\"");
    if let Some(description) = tool.description {
        out.raw(r#","description":"#).text(description);
    }
    out.raw(r#","parametersJsonSchema":"#).json(&tool.parameters).raw("}");
}

/// Vertex refuses other parts after results, so turns are never merged.
fn content(out: &mut Writer, history: &History<'_>, turn: &Turn, compat: &GoogleCompat) {
    const USER: &str = r#"{"role":"user","parts":["#;
    out.item(if turn.speaker == Speaker::Assistant { r#"{"role":"model","parts":["# } else { USER });
    let parts = history.parts(turn);
    let mut wants_signature = compat.requires_signatures;
    for part in parts {
        match part {
            Part::Text { text, opaque, .. } => close_part(out.item(r#"{"text":"#).text(text), *opaque, ""),
            Part::Reasoning(thought) => {
                close_part(out.item(r#"{"thought":true,"text":"#).text(&thought.text), thought.opaque.as_ref(), "");
            }
            Part::Call(call) => {
                name_and_id(out.item(r#"{"functionCall":{"#), call);
                out.raw(r#","args":"#).bytes(&call.stored.arguments.as_json_object()).raw("}");
                close_part(out, call.opaque(), if std::mem::take(&mut wants_signature) { UNSIGNED } else { "" });
            }
            Part::Result(answer) => result(out, answer, history.content(answer), compat),
            Part::Image(each) => image(out, each),
            Part::Unknown(json) => _ = out.item("").json(json),
        }
    }
    out.raw("]}");
    if !compat.supports_result_images && history.result_images(parts).next().is_some() {
        out.item(USER).raw(r#"{"text":"[The images that the tools returned:]"}"#);
        history.result_images(parts).for_each(|each| image(out, each));
        out.raw("]}");
    }
}

fn close_part(out: &mut Writer, signature: Option<&Json>, otherwise: &str) {
    match signature {
        Some(signature) => out.raw(r#","thoughtSignature":"#).json(signature),
        None => out.raw(otherwise),
    }
    .raw("}");
}

/// Only an id that the server issued goes back. Without one, results match calls by their order.
fn name_and_id(out: &mut Writer, call: &Call<'_>) {
    if call.native && !is_made_up(&call.stored.id) {
        out.raw(r#""id":"#).value(&call.stored.id).raw(",");
    }
    out.raw(r#""name":""#).raw(&call.name).raw("\"");
}

fn image(out: &mut Writer, image: &Image) {
    out.item(r#"{"inlineData":{"mimeType":""#).raw(image.format().media_type());
    out.raw(r#"","data":""#).bytes(image.base64()).raw("\"}}");
}

fn result(out: &mut Writer, answer: &Answer<'_>, content: &[Piece<'_>], compat: &GoogleCompat) {
    name_and_id(out.item(r#"{"functionResponse":{"#), &answer.call);
    out.raw(if answer.is_error { r#","response":{"error":""# } else { r#","response":{"output":""# });
    for (position, piece) in content.iter().enumerate() {
        out.raw(if position == 0 { "" } else { r"\n" });
        match piece {
            Piece::Text(text) => out.inside(text.as_json()),
            Piece::Image(_) => out.raw("[An image is attached.]"),
        };
    }
    out.raw("\"}");
    let mut images = content.iter().filter_map(Piece::image).peekable();
    if compat.supports_result_images && images.peek().is_some() {
        out.raw(r#","parts":["#);
        images.for_each(|each| image(out, each));
        out.raw("]");
    }
    out.raw("}}");
}
