//! From a host's name to an open connection: TCP, TLS, SASL and the `open` frames.

use std::error::Error as StdError;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fe2o3_amqp::frames::amqp::{Frame, FrameBody};
use fe2o3_amqp::frames::sasl;
use fe2o3_amqp::transport::Transport;
use fe2o3_amqp::transport::protocol_header::ProtocolHeaderCodec;
use fe2o3_amqp::types::performatives::{ChannelMax, MaxFrameSize, Open};
use fe2o3_amqp::types::sasl::{SaslCode, SaslInit};
use fe2o3_amqp::types::states::ConnectionState;
use futures_util::{SinkExt, StreamExt};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_util::codec::{FramedRead, FramedWrite};

use super::{Connection, refusal, unavailable};
use crate::broker::amqp::url::{Host, Url};
use crate::error::{Kind, Result};

const MAX_FRAME_BYTES: u32 = 128 << 10;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// The broker is asked for a sign of life this often, and given up on after twice as long.
const HEARTBEAT: Duration = Duration::from_secs(15);

type Failure = Box<dyn StdError + Send + Sync>;

pub struct Dialer {
    url: Url,
    tls: Option<TlsConnector>,
}

impl Dialer {
    /// With no `ca_file`, TLS trusts what the system does.
    pub fn new(url: Url, ca_file: Option<&Path>) -> Result<Self> {
        let untrusting = |why| {
            let place = ca_file.map_or("the system's store".into(), Path::to_string_lossy);
            Kind::BadOption.because(format!(
                "no certificate could be read from {place} ({why}); set ca-file to a PEM file"
            ))
        };
        let tls = url.tls.then(|| connector(ca_file)).transpose().map_err(untrusting)?;
        Ok(Self { url, tls })
    }

    /// Tries each host in turn, and resolves its name afresh.
    pub async fn dial(&self, container: &str) -> Result<Arc<Connection>> {
        let mut failures = Vec::new();
        for host in &self.url.hosts {
            match tokio::time::timeout(HANDSHAKE_TIMEOUT, self.dial_host(host, container)).await {
                Ok(Ok(connection)) => return Ok(connection),
                Ok(Err(why)) => failures.push(format!("{host}: {why}")),
                Err(_) => failures.push(format!("{host}: no answer")),
            }
        }
        Err(unavailable(format_args!("the broker cannot be reached ({})", failures.join("; "))))
    }

    async fn dial_host(&self, host: &Host, container: &str) -> Result<Arc<Connection>, Failure> {
        let socket = TcpStream::connect((host.name.as_str(), host.port)).await?;
        socket.set_nodelay(true)?;
        match &self.tls {
            Some(tls) => {
                let name = ServerName::try_from(host.name.clone())?;
                self.open(tls.connect(name, socket).await?, host, container).await
            }
            None => self.open(socket, host, container).await,
        }
    }

    async fn open<Io>(
        &self,
        io: Io,
        host: &Host,
        container: &str,
    ) -> Result<Arc<Connection>, Failure>
    where
        Io: AsyncRead + AsyncWrite + Send + Unpin + 'static,
    {
        let (reader, writer) = tokio::io::split(io);
        let writer = FramedWrite::new(writer, ProtocolHeaderCodec::new());
        let reader = FramedRead::new(reader, ProtocolHeaderCodec::new());
        let mut transport = Transport::negotiate_sasl_header(writer, reader).await?;
        self.log_in(&mut transport).await?;

        let (writer, reader) = transport.into_framed_codec();
        let writer = writer.map_encoder(|_| ProtocolHeaderCodec::new());
        let reader = reader.map_decoder(|_| ProtocolHeaderCodec::new());
        let (mut state, silence) = (ConnectionState::Start, Some(2 * HEARTBEAT));
        let mut transport =
            Transport::negotiate_amqp_header(writer, reader, &mut state, silence).await?;
        transport.set_decoder_max_frame_size(MAX_FRAME_BYTES as usize);
        let virtual_host = self.url.virtual_host.as_ref().map(|name| format!("vhost:{name}"));
        let open = Open {
            container_id: container.to_owned(),
            hostname: virtual_host.or_else(|| Some(host.name.clone())),
            max_frame_size: MaxFrameSize(MAX_FRAME_BYTES),
            channel_max: ChannelMax::default(),
            idle_time_out: u32::try_from(HEARTBEAT.as_millis()).ok(),
            outgoing_locales: None,
            incoming_locales: None,
            offered_capabilities: None,
            desired_capabilities: None,
            properties: None,
        };
        transport.send(Frame::new(0_u16, FrameBody::Open(open))).await?;

        // A broker that will not have us says so in its `open`, and gives its reason in a `close`.
        let refused = |open: &Open| {
            let mut names = open.properties.iter().flat_map(|properties| properties.keys());
            names.any(|name| name.as_str() == "amqp:connection-establishment-failed")
        };
        let theirs = loop {
            match transport.next().await.ok_or("it hung up")??.body {
                FrameBody::Open(open) if refused(&open) => {}
                FrameBody::Open(open) => break open,
                FrameBody::Close(close) => return Err(refusal(close.error).into()),
                _ => return Err("it does not speak AMQP 1.0".into()),
            }
        };
        let max_frame = theirs.max_frame_size.0.clamp(512, MAX_FRAME_BYTES) as usize;
        transport.set_encoder_max_frame_size(max_frame);
        Ok(Connection::start(transport, &theirs, max_frame))
    }

    async fn log_in<Io>(&self, transport: &mut Transport<Io, sasl::Frame>) -> Result<(), Failure>
    where
        Io: AsyncRead + AsyncWrite + Unpin,
    {
        let (mechanism, response) = match &self.url.login {
            Some((user, password)) => ("PLAIN", format!("\0{user}\0{password}")),
            None => ("ANONYMOUS", String::new()),
        };
        let Some(sasl::Frame::Mechanisms(offer)) = transport.next().await.transpose()? else {
            return Err("it offers no way to log in".into());
        };
        if !offer.sasl_server_mechanisms.0.iter().any(|offered| offered.as_str() == mechanism) {
            return Err(format!("it does not offer SASL {mechanism}; check the URL's login").into());
        }
        let initial_response = Some(response.into_bytes().into());
        let init = SaslInit { mechanism: mechanism.into(), initial_response, hostname: None };
        transport.send(sasl::Frame::Init(init)).await?;
        match transport.next().await.transpose()? {
            Some(sasl::Frame::Outcome(outcome)) if matches!(outcome.code, SaslCode::Ok) => Ok(()),
            _ => Err("it refused the login; check the user and password in the URL".into()),
        }
    }
}

fn connector(ca_file: Option<&Path>) -> Result<TlsConnector, Failure> {
    let certificates = match ca_file {
        Some(path) => {
            let pem = std::fs::read(path)?;
            let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem);
            CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>()?
        }
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    if roots.is_empty() {
        return Err("it holds none".into());
    }
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but needs no C build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = rustls::ClientConfig::builder_with_provider(provider);
    let builder = builder.with_safe_default_protocol_versions()?.with_root_certificates(roots);
    Ok(Arc::new(builder.with_no_client_auth()).into())
}
