#![allow(clippy::unwrap_used, missing_docs)]
#![cfg(all(
    feature = "anthropic",
    feature = "openai-chat",
    feature = "openai-responses",
    feature = "gemini",
    feature = "bedrock"
))]

mod caching;
mod decoding;
mod endpoints;
mod errors;
mod fitting;
#[cfg(feature = "gcp")]
mod google_account;
mod keys;
mod kit;
mod openai;
mod refused_images;
mod requests;
mod schemas;
mod sendable;
mod settings;
mod stale_reasoning;
mod transport;
