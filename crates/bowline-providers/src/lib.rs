//! Streaming clients for five LLM wire protocols: Anthropic Messages, OpenAI Chat Completions, OpenAI Responses,
//! Gemini and Bedrock ConverseStream.
//!
//! [`HttpProvider`] sends a [`StreamConfig`] over the protocol that its model names.
//! [`encode_request`] gives the same request without sending it. Any history is fitted to its target on the way out,
//! so a conversation that began with one vendor can go on with another.
//!
//! ```no_run
//! use bowline_providers::futures_util::TryStreamExt;
//! use bowline_providers::{Error, HttpProvider, Message, ModelConfig, StreamConfig, StreamEvent, StreamProvider};
//!
//! # async fn ask() -> Result<(), Error> {
//! let request = StreamConfig::for_model(ModelConfig::claude_haiku_4_5()).with_messages([Message::user("Hello")]);
//! println!("{}", bowline_providers::encode_request(&request)?);
//!
//! let mut reply = HttpProvider::new().stream(&request); // reads ANTHROPIC_API_KEY
//! while let Some(event) = reply.try_next().await? {
//!     if let StreamEvent::Text(text) = event {
//!         print!("{text}");
//!     }
//! }
//! # Ok(()) }
//! ```
//!
//! Requests need a tokio runtime. The crate re-exports all of [`bowline_core`], the [`http`] client, and
//! [`futures_util`] for reading a reply.
//!
//! | Feature | Default | Adds |
//! | --- | --- | --- |
//! | `anthropic`, `openai-chat`, `openai-responses`, `gemini`, `bedrock` | yes | That protocol |
//! | `aws` | no | `AwsCredentials`: SigV4, and the AWS credential chain |
//! | `gcp` | no | `GoogleCredentials`: access tokens for Vertex |

// The shared modules serve five protocols, so a build with fewer leaves parts of them unused.
#![cfg_attr(
    not(all(
        feature = "anthropic",
        feature = "openai-chat",
        feature = "openai-responses",
        feature = "gemini",
        feature = "bedrock"
    )),
    allow(unused)
)]

mod adapter;
#[cfg(feature = "anthropic")]
mod anthropic;
#[cfg(feature = "bedrock")]
mod bedrock;
#[cfg(any(feature = "anthropic", feature = "bedrock"))]
mod claude;
mod credentials;
mod decode;
mod discover;
mod encode;
mod encoded;
mod endpoint;
mod failure;
mod fit;
#[cfg(feature = "gemini")]
mod gemini;
mod offline;
#[cfg(feature = "openai-chat")]
mod openai_chat;
#[cfg(any(feature = "openai-chat", feature = "openai-responses"))]
mod openai_common;
#[cfg(feature = "openai-responses")]
mod openai_responses;
mod provider;
mod retrying;
mod schema;
mod transport;
mod writer;

#[doc(no_inline)]
pub use bowline_core::*;
pub use bowline_http as http;
#[cfg(feature = "aws")]
pub use credentials::AwsCredentials;
#[cfg(feature = "gcp")]
pub use credentials::GoogleCredentials;
pub use credentials::{Credential, CredentialRequest, Credentials};
pub use discover::{Discovered, discover};
pub use encode::encode_request;
pub use encoded::EncodedRequest;
#[doc(no_inline)]
pub use futures_util;
pub use offline::decode_response;
pub use provider::HttpProvider;
pub use retrying::Retrying;
