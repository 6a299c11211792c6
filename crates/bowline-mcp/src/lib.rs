//! Model Context Protocol servers as tools, over stdio or streamable HTTP.
//!
//! ```no_run
//! use bowline_mcp::{ServerConfig, Servers};
//!
//! # async fn example() {
//! let configs = [("time".into(), ServerConfig::stdio("uvx", ["mcp-server-time"]))].into();
//! let servers = Servers::connect(&configs).await;
//! for problem in servers.problems() {
//!     eprintln!("{problem}");
//! }
//! let tools = servers.tools(); // time__convert_time, time__get_current_time
//! // Give the tools to an agent, and when it is done:
//! servers.shutdown().await;
//! # }
//! ```

mod config;
mod connection;
mod failure;
mod http;
mod json;
mod list;
mod name;
mod resolve;
mod secrets;
mod servers;
mod size;
mod stdio;
mod tool;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use config::ServerConfig;
pub use json::{parse_json, read_json};
pub use servers::Servers;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
