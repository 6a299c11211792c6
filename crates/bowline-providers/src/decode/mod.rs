//! From the bytes of a response to events and one message, without I/O.

mod assembler;
#[cfg(feature = "bedrock")]
mod aws;
mod outbox;
mod sse;

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use bowline_core::{Error, ErrorKind, Json};
use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

pub(crate) use assembler::{Assembler, Slot, check_values, is_made_up};
#[cfg(feature = "bedrock")]
pub(crate) use aws::{Aws, AwsEvents};
pub(crate) use sse::{Sse, SseEvents};

use crate::failure;

const TOO_MANY_ELEMENTS: &str = "an array has too many elements";

/// One protocol's reader of a response body. Adapters implement [`SseEvents`] and wrap that in [`Sse`].
pub(crate) trait Decoder {
    fn feed(&mut self, chunk: &[u8], reply: &mut Assembler) -> Result<(), Error>;

    /// The body has ended.
    fn finish(&mut self, reply: &mut Assembler) -> Result<(), Error>;
}

/// Reads one event.
#[inline]
pub(crate) fn parse<'a, T: Deserialize<'a>>(data: &'a str) -> Result<T, Error> {
    serde_json::from_str(data).map_err(|cause| unreadable(data, &cause))
}

#[cold]
pub(crate) fn unreadable(data: &str, cause: &serde_json::Error) -> Error {
    failure::if_error(data).unwrap_or_else(|| {
        let error = malformed(format!("an event cannot be read ({cause}): {}", excerpt(data)));
        if cause.to_string().starts_with(TOO_MANY_ELEMENTS) { error.with_retryable(false) } else { error }
    })
}

pub(crate) fn malformed(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Malformed, message)
}

/// The error for a successful response whose `body` is something other than the protocol's stream.
fn not_a_stream(body: &str) -> Error {
    failure::if_error(body).unwrap_or_else(|| {
        let cause = "the server did not answer with this protocol's event stream; check the base URL and the protocol";
        malformed(format!("{cause}. It sent: {}", excerpt(body))).with_retryable(false)
    })
}

/// Far more than an error shows in the end, so that no key is cut in two before it is hidden.
fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(failure::MAX_ERROR_BODY)]
}

/// `text` as a JSON string, which is how a signature is kept.
pub(crate) fn json_string(text: &str) -> Json {
    Json::from(&serde_json::Value::from(text))
}

/// A string that is borrowed unless it holds an escape. A bare `Cow` within an `Option` would always be copied.
#[derive(Default, Deserialize)]
pub(crate) struct Str<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl std::ops::Deref for Str<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'a> From<Str<'a>> for Cow<'a, str> {
    fn from(text: Str<'a>) -> Self {
        text.0
    }
}

/// An array that nearly always has one element, read without allocating for that one. `null` is empty.
pub(crate) struct Few<T> {
    pub first: Option<T>,
    rest: Vec<T>,
}

impl<T> Few<T> {
    pub fn only(&self) -> Option<&T> {
        self.first.as_ref().filter(|_| self.rest.is_empty())
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.first.iter_mut().chain(&mut self.rest)
    }
}

impl<T> Default for Few<T> {
    fn default() -> Self {
        Self { first: None, rest: Vec::new() }
    }
}

impl<T> IntoIterator for Few<T> {
    type Item = T;
    type IntoIter = std::iter::Chain<std::option::IntoIter<T>, std::vec::IntoIter<T>>;

    fn into_iter(self) -> Self::IntoIter {
        self.first.into_iter().chain(self.rest)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Few<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FewVisitor(PhantomData))
    }
}

struct FewVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for FewVisitor<T> {
    type Value = Few<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_unit<E>(self) -> Result<Few<T>, E> {
        Ok(Few::default())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Few<T>, A::Error> {
        let mut few = Few { first: elements.next_element()?, rest: Vec::new() };
        while let Some(element) = elements.next_element()? {
            // A tiny element can stand for a large struct, so the size of the event alone does not bound memory.
            if few.rest.len() + 1 == assembler::MAX_BLOCKS {
                return Err(serde::de::Error::custom(TOO_MANY_ELEMENTS));
            }
            few.rest.push(element);
        }
        Ok(few)
    }
}

/// A field that matters only by being there and not `null`.
pub(crate) type Present = Option<IgnoredAny>;
