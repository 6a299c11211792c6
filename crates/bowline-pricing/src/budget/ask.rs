//! The most that a request can cost.

use bowline_core::{CacheTtl, CostConfig, StreamConfig};

use super::Budget;
use super::account::{Grant, Picos};

/// What a request wants from a budget, and the least that it will take.
pub(super) struct Ask {
    input: Picos,
    per_output_token: Picos,
    least_tokens: u32,
    most_tokens: u32,
}

impl Ask {
    /// Takes the dearest rates that a prompt of up to `prompt_tokens` could be billed at.
    pub fn new(cost: &CostConfig, request: &StreamConfig, prompt_tokens: u64, max_tokens: u32) -> Self {
        let tier_starts = cost.context_tiers.iter().map(|tier| tier.above_prompt_tokens.saturating_add(1));
        let reachable = tier_starts.filter(|start| *start <= prompt_tokens).chain([0]);
        let (mut input, mut output) = (0.0_f64, 0.0_f64);
        for rates in reachable.map(|size| cost.rates_at(size)) {
            // Some vendors write to the cache unasked, but none for an hour.
            input = input.max(rates.input_per_million).max(rates.cache_read_per_million);
            input = input.max(rates.cache_write_per_million);
            if request.cache_config.ttl == CacheTtl::Hour {
                input = input.max(rates.cache_write_1h_per_million);
            }
            output = output.max(rates.output_per_million);
        }
        Self {
            input: per_token(input).saturating_mul(prompt_tokens.into()),
            per_output_token: per_token(output),
            least_tokens: max_tokens
                .min(Budget::MIN_OUTPUT_TOKENS.saturating_add(request.thinking_budget().unwrap_or(0))),
            most_tokens: max_tokens,
        }
    }

    /// The highest cap that `available` pays for, if it reaches the floor.
    pub fn within(&self, available: Picos) -> Option<Grant> {
        let affordable = available.checked_sub(self.input)?.checked_div(self.per_output_token).unwrap_or(Picos::MAX);
        let max_tokens = u32::try_from(affordable).unwrap_or(u32::MAX).min(self.most_tokens);
        let amount = self.input + self.per_output_token * Picos::from(max_tokens);
        (max_tokens >= self.least_tokens).then_some(Grant { max_tokens, amount })
    }
}

/// Rounds up, except for the noise of a binary fraction.
fn per_token(usd_per_million: f64) -> Picos {
    (usd_per_million * 1e6 * (1.0 - f64::EPSILON * 4.0)).ceil() as Picos
}
