//! Schemas as tools and types really have them, in the forms that vendors take.

use bowline_core::{OutputSchema, Protocol, StreamConfig, ToolDefinition};
use serde_json::{Value, json};

use crate::kit::{ask, body, model, refusal, tool};

/// What Gemini is told of a tool with this schema, which is nothing if the tool is left out.
fn parameters(schema: Value) -> Option<Value> {
    let config = ask(model(Protocol::Gemini)).with_tools([ToolDefinition::new("x", "", schema), tool("weather")]);
    let declared = body(&config)["tools"][0]["functionDeclarations"].take();
    assert_eq!(declared[0]["name"], "weather");
    declared.get(1).map(|tool| tool["parametersJsonSchema"].clone())
}

fn with_output(protocol: Protocol, schema: Value) -> StreamConfig {
    StreamConfig { output_schema: Some(OutputSchema::new("out", schema)), ..ask(model(protocol)) }
}

#[test]
fn references_nullables_and_bare_arrays_are_made_acceptable() {
    let given = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "properties": {
            "tags": {"type": "array"},
            "unit": {"type": "string", "enum": ["C"], "nullable": true},
            "nullable": {"anyOf": [{"$ref": "#/$defs/A%20Place"}, {"type": "null"}]},
        },
        "$defs": {"A Place": {"type": "string"}},
    });
    let expected = json!({
        "type": "object",
        "properties": {
            "tags": {"type": "array", "items": {}},
            "unit": {"type": ["string", "null"], "enum": ["C", null]},
            "nullable": given["properties"]["nullable"],
        },
        "$defs": given["$defs"],
    });
    assert_eq!(parameters(given), Some(expected));
    assert_eq!(parameters(json!({})), Some(json!({"type": "object", "properties": {}})));
}

#[test]
fn a_root_that_is_a_union_or_a_reference_becomes_one_object() {
    let variant = |op, field: &str| json!({"properties": {"op": {"const": op}, field: {"type": "string"}}, "required": ["op", field]});
    let union = parameters(json!({"oneOf": [variant("get", "key"), variant("find", "query")]})).unwrap();
    let properties = json!({"op": {"anyOf": [{"const": "get"}, {"const": "find"}]}, "key": {"type": "string"}, "query": {"type": "string"}});
    assert_eq!(union, json!({"type": "object", "properties": properties, "required": ["op"]}));
    let optional = json!({"anyOf": [{"oneOf": [variant("get", "key"), variant("find", "query")]}, {"type": "null"}]});
    assert_eq!(parameters(optional).unwrap(), union);
    let endless = json!({"anyOf": [{"$ref": "#"}, variant("get", "key")]});
    assert_eq!(parameters(endless).unwrap()["properties"]["key"], json!({"type": "string"}));
    let referred =
        parameters(json!({"$ref": "#/definitions/Get", "definitions": {"Get": variant("get", "key")}})).unwrap();
    assert_eq!((&referred["required"], referred.get("$ref")), (&json!(["op", "key"]), None));
}

#[test]
fn a_tool_that_cannot_be_expressed_is_left_out_alone() {
    assert_eq!(parameters(json!({"type": "string"})), None);
    assert_eq!(parameters(json!({"properties": {"a": {"$ref": "https://example.com/a.json"}}})), None);
    assert_eq!(parameters(json!({"properties": {"a": {"$ref": "#/$defs/Missing"}}})), None);
}

#[test]
fn an_output_schema_keeps_what_is_enforced_and_describes_the_rest() {
    let given = json!({"type": "object", "$defs": {"Sky": {"oneOf": [{"const": "sun"}, {"const": "snow"}]}}, "properties": {
        "sky": {"allOf": [{"$ref": "#/$defs/Sky"}], "description": "Now."},
        "days": {"type": "array", "items": {"type": "string", "format": "date"}, "minItems": 2, "default": null},
    }});
    let claude = json!({"type": "object", "$defs": {"Sky": {"anyOf": [{"const": "sun"}, {"const": "snow"}]}}, "properties": {
        "sky": {"anyOf": [{"$ref": "#/$defs/Sky"}], "description": "Now."},
        "days": {"type": "array", "items": {"type": "string", "format": "date"}, "description": "(minItems: 2)"},
    }, "additionalProperties": false});
    assert_eq!(body(&with_output(Protocol::Anthropic, given.clone()))["output_config"]["format"]["schema"], claude);
    let gemini = body(&with_output(Protocol::Gemini, given))["generationConfig"]["responseJsonSchema"].take();
    assert_eq!(gemini["$defs"]["Sky"]["anyOf"][0], json!({"enum": ["sun"]}));
    assert_eq!(gemini["properties"]["days"]["minItems"], 2);
}

#[test]
fn an_output_schema_that_claude_cannot_enforce_is_refused() {
    let node = json!({"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}});
    let cases = [
        (
            json!({"type": "object", "properties": {"a": {"$ref": "#/$defs/Node"}}, "$defs": {"Node": node}}),
            "recursive",
        ),
        (json!({"type": "object", "properties": {"a": {"$ref": "#"}}}), "recursive"),
        (json!({"type": "object", "additionalProperties": {"type": "string"}}), "map"),
        (json!({"type": "object", "properties": {"a": true}}), "any type"),
    ];
    for (schema, cause) in cases {
        let refused = refusal(&with_output(Protocol::Anthropic, schema.clone()));
        assert!(refused.contains("`output_schema`") && refused.contains(cause), "{refused}");
        assert!(body(&with_output(Protocol::Gemini, schema))["generationConfig"]["responseJsonSchema"].is_object());
    }
}

#[test]
fn claude_gets_an_optional_enum_without_its_list_of_types() {
    let level = json!({"type": ["string", "null"], "enum": ["low", null]});
    let schema = json!({"type": "object", "properties": {"level": level}});
    let claude = body(&with_output(Protocol::Anthropic, schema.clone()));
    assert_eq!(claude["output_config"]["format"]["schema"]["properties"]["level"], json!({"enum": ["low", null]}));
    let openai = body(&with_output(Protocol::OpenAiResponses, schema));
    assert_eq!(openai["text"]["format"]["schema"]["properties"]["level"], level);
}
