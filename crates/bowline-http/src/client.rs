//! The client, and the way of one request through it.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bowline_core::{Error, ErrorKind, Timeouts};
use http::{HeaderValue, Method, Request, Response, Uri, header};
use tokio::time::timeout;

use crate::connect::connect;
use crate::failure::transport;
use crate::origin::Origin;
use crate::pool::{Host, Link, Pool};
use crate::proxy::{Proxies, Proxy};
use crate::response::Exchange;
use crate::tls::Tls;
use crate::{Body, ResponseBody, http1, http2};

const USER_AGENT: HeaderValue = HeaderValue::from_static(concat!("bowline/", env!("CARGO_PKG_VERSION")));
/// How often a request that an HTTP/2 server turned away unread is sent again.
const MAX_RESENDS: u32 = 2;

/// A pooled HTTP client. Clones share the pool, and may be used on any number of tokio runtimes.
///
/// Making one does no I/O and needs no runtime. See the [crate](crate) for an example.
#[derive(Clone)]
pub struct Client(Arc<Inner>);

struct Inner {
    pool: Arc<Pool>,
    proxies: Proxies,
    tls: Tls,
}

impl Client {
    /// A client with a pool of its own, the system's trust roots, and the proxies that the environment names now.
    pub fn new() -> Self {
        Self::builder().build()
    }

    /// The one default client of this process.
    pub fn shared() -> Self {
        static SHARED: LazyLock<Client> = LazyLock::new(Client::new);
        SHARED.clone()
    }

    /// For further trust roots, or a choice of proxy.
    pub fn builder() -> ClientBuilder {
        ClientBuilder::default()
    }

    /// Sends `request` to its absolute URL, and returns when the head of the response has come.
    ///
    /// Any status is a response, and no redirect is followed. Dropping the future or the body cancels the request.
    ///
    /// # Errors
    /// [`ErrorKind::Config`] for a bad URL or proxy, [`ErrorKind::Transport`] when no connection is made within
    /// `timeouts.connect` or it breaks, and [`ErrorKind::Stall`] when no head comes within `timeouts.first_byte`.
    pub fn send(
        &self,
        request: Request<Body>,
        timeouts: Timeouts,
    ) -> Pin<Box<dyn Future<Output = Result<Response<ResponseBody>, Error>> + Send + '_>> {
        // Behind a pointer, the caller neither carries this future's size while the body streams, nor compiles it.
        Box::pin(async move {
            let timeouts = timeouts.finite();
            let host = self.0.pool.host(Origin::of(request.uri())?)?;
            let proxy = self.0.proxies.choose(&host.origin, request.uri())?;
            let response = self.exchange(&host, proxy, request, timeouts).await?;
            Ok(response.map(|exchange| ResponseBody::new(exchange, host, timeouts.idle)))
        })
    }

    async fn exchange(
        &self,
        host: &Host,
        proxy: Option<&Proxy>,
        mut request: Request<Body>,
        timeouts: Timeouts,
    ) -> Result<Response<Exchange>, Error> {
        let origin = &host.origin;
        let wait = timeouts.first_byte;
        let silent = || Error::new(ErrorKind::Stall, format!("{origin} did not answer within {wait:?}"));
        add_standard_headers(&mut request);
        let mut resends = 0;
        loop {
            let connection = match self.link(host, proxy, timeouts.connect).await? {
                Link::Http2(connection) => connection,
                Link::Http1(socket) => {
                    address_for_http1(&mut request, origin, proxy);
                    let response = timeout(wait, http1::send(socket, request)).await.map_err(|_| silent())?;
                    return Ok(response.map_err(|error| no_response(origin, &error))?.map(Exchange::Http1));
                }
            };
            let outcome = timeout(wait, connection.send(request.clone())).await;
            if !matches!(outcome, Ok(Ok(_))) {
                connection.retire();
            }
            match outcome.map_err(|_| silent())? {
                Ok(response) => return Ok(response.map(Exchange::Http2)),
                Err(failure) if failure.untouched && resends < MAX_RESENDS => resends += 1,
                Err(failure) => return Err(no_response(origin, &failure.error)),
            }
        }
    }

    async fn link(&self, host: &Host, proxy: Option<&Proxy>, limit: Duration) -> Result<Link, Error> {
        let origin = &host.origin;
        let open = || async {
            let socket = connect(&self.0.tls, origin, proxy).await?;
            if !socket.speaks_http2() {
                return Ok(Link::Http1(socket));
            }
            let connection = Box::pin(http2::Connection::open(socket)).await;
            connection.map(Link::Http2).map_err(|error| no_response(origin, &error))
        };
        timeout(limit, host.link(open)).await.unwrap_or_else(|_| {
            let via = proxy.map(|proxy| format!(" through the proxy {}", proxy.origin)).unwrap_or_default();
            Err(Error::new(ErrorKind::Transport, format!("no connection to {origin}{via} within {limit:?}")))
        })
    }
}

fn no_response(origin: &Origin, error: &(dyn std::error::Error + 'static)) -> Error {
    transport(format_args!("no response from {origin}"), error)
}

fn add_standard_headers(request: &mut Request<Body>) {
    let length = request.body().len();
    if length > 0 || matches!(*request.method(), Method::POST | Method::PUT | Method::PATCH) {
        request.headers_mut().insert(header::CONTENT_LENGTH, length.into());
    }
    request.headers_mut().entry(header::USER_AGENT).or_insert(USER_AGENT);
}

/// Names the host in a header. Only a proxy that forwards the request gets the whole URL, and its own credentials.
fn address_for_http1(request: &mut Request<Body>, origin: &Origin, proxy: Option<&Proxy>) {
    if let Ok(host) = HeaderValue::from_str(origin.authority.as_str()) {
        request.headers_mut().entry(header::HOST).or_insert(host);
    }
    match proxy.filter(|_| !origin.secure) {
        Some(proxy) => {
            request.headers_mut().extend(proxy.authorization.clone().map(|it| (header::PROXY_AUTHORIZATION, it)))
        }
        None => *request.uri_mut() = request.uri().path_and_query().cloned().map(Uri::from).unwrap_or_default(),
    }
}

impl Default for Client {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}

/// Makes a [`Client`] that differs from the default.
///
/// ```
/// let client = bowline_http::Client::builder().proxy("http://user:secret@proxy.example:3128")?.build();
/// # Ok::<(), bowline_core::Error>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct ClientBuilder {
    proxies: Option<Proxies>,
    tls: Tls,
}

impl ClientBuilder {
    /// Trusts the certificates in `pem` as well as the usual roots.
    ///
    /// # Errors
    /// When `pem` holds no certificate, or a damaged one.
    pub fn root_certificates(mut self, pem: impl AsRef<[u8]>) -> Result<Self, Error> {
        self.tls.add_roots(pem.as_ref())?;
        Ok(self)
    }

    /// Sends every request through the proxy at `url`, whatever the environment says.
    ///
    /// # Errors
    /// When `url` is not that of an HTTP or HTTPS proxy.
    pub fn proxy(self, url: &str) -> Result<Self, Error> {
        Ok(Self { proxies: Some(Proxies::Fixed(Some(Proxy::parse(url, "the URL")?))), ..self })
    }

    /// Uses no proxy, whatever the environment says.
    pub fn no_proxy(self) -> Self {
        Self { proxies: Some(Proxies::Fixed(None)), ..self }
    }

    /// The client.
    pub fn build(self) -> Client {
        let proxies = self.proxies.unwrap_or_else(Proxies::from_environment);
        Client(Arc::new(Inner { pool: Arc::default(), proxies, tls: self.tls }))
    }
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder").finish_non_exhaustive()
    }
}
