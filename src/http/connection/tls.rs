//! TLS, as a layer over the [`Socket`].
//!
//! rustls flushes the socket only once it has written all of its records to it. So the socket's
//! flush means here what it means without TLS: all that hyper has taken has been sent.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite, ReadBuf};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use super::socket::Socket;

/// A certificate chain with its private key.
#[derive(Clone, Debug)]
pub struct Certificate(Arc<ServerConfig>);

impl Certificate {
    /// No error quotes the files, as a PEM parser's would.
    pub fn of_pem(chain: &str, key: &str) -> Result<Self, String> {
        let chain = CertificateDer::pem_slice_iter(chain.as_bytes()).collect::<Result<Vec<_>, _>>();
        let chain = chain.ok().filter(|chain| !chain.is_empty()).ok_or(
            "cert-file is not a PEM certificate; give it the BEGIN CERTIFICATE sections of the \
             chain, the gateway's own first",
        )?;
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(
            |_| "key-file is not a PEM private key without a passphrase; `openssl pkey` writes one",
        )?;
        let provider = CryptoProvider::get_default().ok_or("no cryptography is installed")?;
        let builder = ServerConfig::builder_with_provider(provider.clone());
        let builder = builder.with_safe_default_protocol_versions().map_err(|e| e.to_string())?;
        let config = builder.with_no_client_auth().with_single_cert(chain, key);
        let mut config = config.map_err(|error| {
            format!("key-file does not go with the first certificate of cert-file: {error}")
        })?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec(), b"http/1.0".to_vec()];
        Ok(Self(Arc::new(config)))
    }

    pub(super) async fn shake_hands(self, socket: Socket) -> io::Result<Secured> {
        TlsAcceptor::from(self.0).accept(socket).await.map(|stream| Secured(Box::new(stream)))
    }
}

pub struct Secured(Box<TlsStream<Socket>>);

impl Secured {
    fn stream(&mut self) -> Pin<&mut TlsStream<Socket>> {
        Pin::new(&mut self.0)
    }

    /// A TLS client says goodbye in a record, which the socket takes for the start of a request.
    /// So this has rustls look at what has arrived, and leaves any request for hyper.
    fn check_presence(&mut self, cx: &mut Context<'_>) -> io::Result<()> {
        if self.0.get_ref().0.is_wary()
            && let Poll::Ready([]) = self.stream().poll_fill_buf(cx)?
        {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        Ok(())
    }
}

impl AsyncRead for Secured {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.stream().poll_read(cx, buffer)
    }
}

impl AsyncWrite for Secured {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.check_presence(cx)?;
        self.stream().poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let flushed = self.stream().poll_flush(cx)?;
        self.check_presence(cx)?;
        flushed.map(Ok)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_shutdown(cx)
    }
}
