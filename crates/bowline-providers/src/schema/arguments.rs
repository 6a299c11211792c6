//! The schema of a tool's arguments, in the one form that all vendors take.

use serde_json::{Value, json};

use super::{COMBINATORS, Node, has_type, normalize, resolve};

const NOT_AN_OBJECT: &str = "its arguments are not an object";
/// References can make unions nest without end, and multiply.
const DEEPEST: usize = 3;
const MOST_BRANCHES: usize = 1_000;

/// `schema` with a plain object at its root. It may then allow more than before: the tool checks its own arguments.
pub(crate) fn for_arguments(mut schema: Value) -> Result<Value, String> {
    if schema.is_null() {
        schema = json!({});
    }
    normalize(&mut schema)?;
    let root = schema.clone();
    let node = schema.as_object_mut().filter(|node| may_be_object(node)).ok_or(NOT_AN_OBJECT)?;
    make_plain(node, &root, &mut { MOST_BRANCHES }, 0)?;
    Ok(schema)
}

/// Replaces the combinators of `node`, and those of their branches, with the properties that they offer.
fn make_plain(node: &mut Node, root: &Value, allowance: &mut usize, depth: usize) -> Result<(), String> {
    node.insert("type".into(), "object".into());
    if !node.get("properties").is_some_and(Value::is_object) {
        node.insert("properties".into(), json!({}));
    }
    for combinator in COMBINATORS {
        let Some(Value::Array(branches)) = node.shift_remove(combinator) else { continue };
        let mut objects = Vec::new();
        for branch in &branches {
            let branch = branch["$ref"].as_str().map_or(Ok(branch), |reference| resolve(root, reference))?;
            let Some(mut branch) = branch.as_object().filter(|branch| may_be_object(branch)).cloned() else { continue };
            *allowance = allowance.checked_sub(1).ok_or("its arguments have too many alternatives")?;
            if depth == DEEPEST || make_plain(&mut branch, root, allowance, depth + 1).is_ok() {
                objects.push(branch);
            }
        }
        if objects.is_empty() {
            return Err(NOT_AN_OBJECT.into());
        }
        flatten(node, &objects, combinator == "allOf");
    }
    Ok(())
}

fn may_be_object(node: &Node) -> bool {
    !node.contains_key("type") || has_type(node, "object")
}

/// Gives `node` the properties of `branches`, of which a value must match `all` or else one.
fn flatten(node: &mut Node, branches: &[Node], all: bool) {
    let mut offered = Node::new();
    for (name, schema) in branches.iter().filter_map(|branch| branch.get("properties")?.as_object()).flatten() {
        if let Value::Array(choices) = offered.entry(name).or_insert_with(|| json!([]))
            && !choices.contains(schema)
        {
            choices.push(schema.clone());
        }
    }
    if let Some(Value::Object(properties)) = node.get_mut("properties") {
        for (name, choices) in offered {
            let schema = match choices.as_array().map(Vec::as_slice) {
                Some([only]) => only.clone(),
                _ => json!({ if all { "allOf" } else { "anyOf" }: choices }),
            };
            properties.entry(name).or_insert(schema);
        }
    }
    let mut required = required_by(node).to_vec();
    for name in branches.iter().flat_map(required_by) {
        if !required.contains(name) && (all || branches.iter().all(|branch| required_by(branch).contains(name))) {
            required.push(name.clone());
        }
    }
    if !required.is_empty() {
        node.insert("required".into(), required.into());
    }
}

fn required_by(node: &Node) -> &[Value] {
    node.get("required").and_then(Value::as_array).map_or(&[], Vec::as_slice)
}
