//! The schema of a structured answer, in the subset that a vendor enforces.

use std::collections::BTreeSet;

use bowline_core::{Error, ErrorKind, Json, OutputSchema};
use serde_json::{Value, json};

use super::{Node, absorb, has_type, normalize, resolve, visit};

/// What one vendor's constrained decoding understands. Other keywords move into the description.
pub(crate) struct OutputDialect {
    name: &'static str,
    keywords: &'static [&'static str],
    formats: &'static [&'static str],
    /// Every object must forbid further properties, and every value must have a type.
    closed: bool,
    /// Every property must be required, and the root must be an object.
    all_required: bool,
    recursion: bool,
    /// An `enum` may stand beside a list of types, as that of an optional field does.
    mixed_enums: bool,
    /// The highest `minItems`.
    min_items: u64,
}

const STRUCTURE: &[&str] = &[
    "type",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "enum",
    "anyOf",
    "$ref",
    "$defs",
    "definitions",
    "title",
    "description",
];
const FORMATS: &[&str] = &["date-time", "date", "time", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

impl OutputDialect {
    pub const CLAUDE: Self = Self {
        name: "claude-output",
        keywords: &["const", "allOf"],
        formats: FORMATS,
        closed: true,
        all_required: false,
        recursion: false,
        mixed_enums: false,
        min_items: 1,
    };

    /// OpenAI's strict mode. An optional property becomes required, so the answer still matches the original schema.
    pub const OPENAI_STRICT: Self = Self {
        name: "openai-strict",
        keywords: &["const", "pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "maxItems"],
        all_required: true,
        recursion: true,
        mixed_enums: true,
        min_items: u64::MAX,
        ..Self::CLAUDE
    };

    pub const GEMINI: Self = Self {
        name: "gemini-output",
        keywords: &["prefixItems", "maxItems", "minimum", "maximum", "$id", "$anchor"],
        formats: &["date-time", "date", "time"],
        closed: false,
        all_required: false,
        recursion: true,
        mixed_enums: true,
        min_items: u64::MAX,
    };

    /// `output` in this dialect, or an error that says what the dialect cannot express.
    pub fn adapt(&self, output: &OutputSchema) -> Result<Json, Error> {
        output.schema.adapted(self.name, |schema| self.rewrite(schema)).map_err(|cause| {
            Error::new(ErrorKind::InvalidRequest, format!("this model cannot enforce the `output_schema`: {cause}"))
        })
    }

    fn rewrite(&self, mut schema: Value) -> Result<Value, String> {
        normalize(&mut schema)?;
        if self.all_required && schema["type"] != "object" {
            return Err("its root is not an object".into());
        }
        if !self.recursion {
            check_no_cycle(&schema)?;
        }
        visit(&mut schema, &mut |node| {
            self.simplify(node);
            if self.closed {
                self.close(node)?;
            }
            self.describe_the_rest(node);
            // No dialect takes a description beside a reference, but all take it beside a union.
            if node.keys().any(|keyword| !keyword.starts_with('$'))
                && let Some(reference) = node.shift_remove("$ref")
            {
                node.entry("anyOf").or_insert_with(|| json!([{ "$ref": reference }]));
            }
            Ok(())
        })?;
        Ok(schema)
    }

    /// Replaces keywords by their nearest equivalent in the dialect.
    fn simplify(&self, node: &mut Node) {
        if let Some([only]) = node.get("allOf").and_then(Value::as_array).cloned().as_deref() {
            node.shift_remove("allOf");
            absorb(node, only);
        }
        for (from, to) in [("oneOf", "anyOf"), ("const", "enum")] {
            if !self.keywords.contains(&from)
                && !node.contains_key(to)
                && let Some(value) = node.shift_remove(from)
            {
                node.insert(to.into(), if to == "enum" { json!([value]) } else { value });
            }
        }
        if !self.keywords.contains(&"prefixItems")
            && let Some(members) = node.get("prefixItems").cloned()
        {
            node.insert("items".into(), json!({ "anyOf": members }));
        }
        if !self.mixed_enums && node.contains_key("enum") && node.get("type").is_some_and(Value::is_array) {
            node.shift_remove("type");
        }
        if node.get("default").is_some_and(Value::is_null) {
            node.shift_remove("default");
        }
    }

    fn close(&self, node: &mut Node) -> Result<(), String> {
        let shapes = ["type", "properties", "enum", "const", "anyOf", "$ref"];
        if !shapes.iter().chain(self.keywords.iter().filter(|k| **k == "allOf")).any(|k| node.contains_key(*k)) {
            return Err("it allows a value of any type".into());
        }
        if !has_type(node, "object") && !node.contains_key("properties") {
            return Ok(());
        }
        let names: Vec<Value> = match node.get("properties").and_then(Value::as_object) {
            Some(properties) => properties.keys().map(|name| name.as_str().into()).collect(),
            None => Vec::new(),
        };
        let others = node.get("additionalProperties");
        if node.contains_key("patternProperties")
            || others.is_some_and(|o| o.is_object() || *o == true && names.is_empty())
        {
            return Err("it has a map with keys of the model's choice".into());
        }
        if node.contains_key("anyOf") {
            return Err("it has an object that is also a union".into());
        }
        node.entry("type").or_insert_with(|| "object".into());
        node.entry("properties").or_insert_with(|| json!({}));
        node.insert("additionalProperties".into(), false.into());
        if self.all_required {
            node.insert("required".into(), names.into());
        }
        Ok(())
    }

    fn describe_the_rest(&self, node: &mut Node) {
        let mut rest = Vec::new();
        node.retain(|keyword, value| {
            let kept = match keyword.as_str() {
                "format" => value.as_str().is_some_and(|format| self.formats.contains(&format)),
                "minItems" => value.as_u64().is_some_and(|count| count <= self.min_items),
                keyword => STRUCTURE.contains(&keyword) || self.keywords.contains(&keyword),
            };
            if !kept && !keyword.starts_with('$') {
                rest.push(format!("{keyword}: {value}"));
            }
            kept
        });
        if !rest.is_empty() {
            let said = node.get("description").and_then(Value::as_str).map(|text| format!("{text} "));
            node.insert("description".into(), format!("{}({})", said.unwrap_or_default(), rest.join(", ")).into());
        }
    }
}

/// Fails if a reference that the root can reach leads back to itself.
fn check_no_cycle(root: &Value) -> Result<(), String> {
    let references = |reference: &str| {
        let (mut target, mut found) = (resolve(root, reference)?.clone(), Vec::new());
        if let Some(node) = target.as_object_mut() {
            node.retain(|keyword, _| keyword != "$defs" && keyword != "definitions");
        }
        visit(&mut target, &mut |node| {
            found.extend(node.get("$ref").and_then(Value::as_str).map(str::to_owned));
            Ok(())
        })?;
        Ok::<_, String>(found)
    };
    let mut path = vec![("#".to_owned(), references("#")?)];
    let (mut open, mut cleared) = (BTreeSet::from(["#".to_owned()]), BTreeSet::new());
    while let Some((current, left)) = path.last_mut() {
        match left.pop() {
            Some(next) if cleared.contains(&next) => {}
            Some(next) if !open.insert(next.clone()) => return Err("it is recursive".into()),
            Some(next) => path.push((next.clone(), references(&next)?)),
            None => {
                cleared.insert(std::mem::take(current));
                path.pop();
            }
        }
    }
    Ok(())
}
