//! The bundled rows that overrule the source, for as long as it says what they correct.

use std::collections::BTreeMap;

use bowline_core::Error;
use serde::Deserialize;

use crate::prices::{PriceRow, PriceTable};

const CORRECTIONS: &str = include_str!("../../../prices/corrections.json");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Correction {
    /// The source's input and output rates when this was written. Any others are news, and count for more.
    listed: Option<(f64, f64)>,
    row: PriceRow,
}

pub(super) fn apply(mut table: PriceTable) -> Result<PriceTable, Error> {
    let corrections: BTreeMap<String, Correction> =
        serde_json::from_str(CORRECTIONS).map_err(|why| Error::config(format!("the bundled corrections: {why}")))?;
    for (key, Correction { listed, row }) in corrections {
        let rates = |row: &PriceRow| (row.cost.input_per_million, row.cost.output_per_million);
        if table.rows.get(&key).is_none_or(|now| Some(rates(now)) == listed) {
            table.rows.insert(key, row);
        }
    }
    Ok(table)
}
