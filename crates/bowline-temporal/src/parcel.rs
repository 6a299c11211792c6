//! How values travel through Temporal: as JSON, or as a reference into the store when they are large.

use futures::future::{BoxFuture, try_join_all};
use serde::Serialize;
use serde::de::DeserializeOwned;
use temporalio_common::data_converters::{
    DataConverter, DefaultFailureConverter, PayloadCodec, PayloadConversionError, PayloadConverter,
    SerializationContext, SerializationContextData, TemporalDeserializable, TemporalSerializable,
};
use temporalio_common::protos::temporal::api::common::v1::Payload;

use crate::store::{Store, patiently};

/// The largest payload that enters the history itself.
const MAX_INLINE: usize = 8 << 10;

const ENCODING: &str = "encoding";
const JSON: &str = "json/plain";
const REFERENCE: &str = "bowline/reference";
const RUN: &str = "bowline-run";

/// A value with the run that it belongs to, so that a large one is stored with the rest of that run.
///
/// Temporal's own JSON converter reads through `serde_json::Value`, which does not keep raw JSON as it was written.
pub(crate) struct Parcel<T> {
    run: Option<String>,
    pub value: T,
}

impl<T> Parcel<T> {
    pub fn new(run: &str, value: T) -> Self {
        Self { run: Some(run.into()), value }
    }

    /// A parcel that is never stored, for what does not enter the history.
    pub fn inline(value: T) -> Self {
        Self { run: None, value }
    }
}

impl<T: Serialize> TemporalSerializable for Parcel<T> {
    fn to_payload(&self, _: &SerializationContext<'_>) -> Result<Payload, PayloadConversionError> {
        let run = self.run.as_deref().map(|run| (RUN, run));
        let metadata = [(ENCODING, JSON)].into_iter().chain(run).map(|(key, value)| (key.into(), value.into()));
        let data = serde_json::to_vec(&self.value).map_err(unconvertible)?;
        Ok(Payload { metadata: metadata.collect(), data, ..Payload::default() })
    }
}

impl<T: DeserializeOwned> TemporalDeserializable for Parcel<T> {
    fn from_payload(_: &SerializationContext<'_>, payload: Payload) -> Result<Self, PayloadConversionError> {
        let value = serde_json::from_slice(&payload.data).map_err(unconvertible)?;
        Ok(Self { run: metadata(&payload, RUN).map(Into::into), value })
    }
}

/// The converter for every connection to Temporal. It does its I/O outside workflow code.
pub(crate) fn converter(store: Store) -> DataConverter {
    DataConverter::new(PayloadConverter::default(), DefaultFailureConverter::default(), ByReference(store))
}

struct ByReference(Store);

type Converted = BoxFuture<'static, Result<Vec<Payload>, PayloadConversionError>>;

impl ByReference {
    /// Where the payload is stored if it is large.
    fn shelf(&self, payload: &Payload) -> Option<Store> {
        metadata(payload, RUN).map(|run| self.0.of_run(run).under("payloads"))
    }
}

impl PayloadCodec for ByReference {
    fn encode(&self, _: &SerializationContextData, payloads: Vec<Payload>) -> Converted {
        Box::pin(try_join_all(payloads.into_iter().map(|mut payload| {
            let shelf = self.shelf(&payload).filter(|_| payload.data.len() > MAX_INLINE);
            async move {
                if let Some(shelf) = shelf {
                    payload.data = patiently(|| shelf.add(payload.data.clone())).await.map_err(unconvertible)?.into();
                    payload.metadata.insert(ENCODING.into(), REFERENCE.into());
                }
                Ok(payload)
            }
        })))
    }

    fn decode(&self, _: &SerializationContextData, payloads: Vec<Payload>) -> Converted {
        Box::pin(try_join_all(payloads.into_iter().map(|mut payload| {
            let shelf = self.shelf(&payload).filter(|_| metadata(&payload, ENCODING) == Some(REFERENCE));
            async move {
                if let Some(shelf) = shelf {
                    let name = String::from_utf8(payload.data).map_err(unconvertible)?;
                    let stored =
                        patiently(|| shelf.get(&name)).await.and_then(|data| data.ok_or_else(|| shelf.missing(&name)));
                    payload.data = stored.map_err(unconvertible)?;
                    payload.metadata.insert(ENCODING.into(), JSON.into());
                }
                Ok(payload)
            }
        })))
    }
}

fn metadata<'a>(payload: &'a Payload, key: &str) -> Option<&'a str> {
    str::from_utf8(payload.metadata.get(key)?).ok()
}

fn unconvertible(error: impl std::error::Error + Send + Sync + 'static) -> PayloadConversionError {
    PayloadConversionError::EncodingError(Box::new(error))
}
