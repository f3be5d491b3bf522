//! Settles the configuration: a flag, else the environment, else the file, else the default.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU8;
use std::path::PathBuf;

use clap::Args;
use clap::builder::BoolishValueParser;

use super::Fatal;
use super::cluster::Membership;
use super::file::{self, File};
use super::logs::Logs;
use super::secrets::Secrets;
use super::values::{BrokerChoice, Listen, Origin, Size};
use crate::broker::{Settings, SettingsChange, amqp, embedded};
use crate::gateway::{Aliases, TopicLimits, WebhookConfig};
use crate::{http, selector, wire};

#[derive(Args)]
pub struct Flags {
    /// The host and port to listen on [default: 127.0.0.1:8888]
    #[arg(long, env = "JMSGATE_LISTEN", value_name = "ADDR")]
    listen: Option<Listen>,
    /// The data directory [default: ./jmsgate-data]
    #[arg(long, env = "JMSGATE_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// An outside broker, like amqp://user:password@host:5672 [default: embedded]
    #[arg(long, env = "JMSGATE_BROKER", value_name = "URL", hide_env_values = true)]
    broker: Option<String>,
    /// Be one of several gateways, which reach this one at URL. Needs JMSGATE_CLUSTER_SECRET
    #[arg(long, env = "JMSGATE_ADVERTISE", value_name = "URL", hide_env_values = true)]
    advertise: Option<String>,
    /// A TOML file with these and further settings
    #[arg(long, env = "JMSGATE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Let web pages from this origin call the gateway (repeatable)
    #[arg(long, env = "JMSGATE_CORS_ORIGIN", value_name = "ORIGIN", value_delimiter = ',')]
    cors_origin: Vec<Origin>,
    /// Let in anyone who can reach the gateway, on any address and by any host name
    #[arg(long, env = "JMSGATE_ALLOW_ANONYMOUS", value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    allow_anonymous: Option<bool>,
    /// How many threads serve requests [default: 1 with up to two cores, else one a core]
    #[arg(long, env = "JMSGATE_THREADS", value_name = "N")]
    threads: Option<NonZeroU8>,
    #[command(flatten)]
    logs: Logs,
}

pub struct Config {
    pub file: Option<PathBuf>,
    pub secrets: Secrets,
    pub logs: Logs,
    pub threads: Option<NonZeroU8>,
    pub listen: SocketAddr,
    pub membership: Option<Membership>,
    pub aliases: Aliases,
    pub topics: TopicLimits,
    pub webhooks: Vec<WebhookConfig>,
    pub broker: BrokerConfig,
    pub http: http::Config,
}

pub enum BrokerConfig {
    Embedded(embedded::Config),
    Amqp(amqp::Config),
}

impl Config {
    pub fn load(flags: Flags) -> Result<Self, Fatal> {
        let mut file = flags.config.as_deref().map(File::read).transpose()?.unwrap_or_default();
        let listen = flags.listen.or(file.listen.clone());
        let listen = listen.map_or((Ipv4Addr::LOCALHOST, 8888).into(), |listen| listen.0);
        let secrets = Secrets::load(&mut file, listen)?;
        let membership = Membership::load(flags.advertise.as_deref(), &mut file)?;
        // Not left to clap, whose refusal would repeat the URL with its password.
        let broker = flags.broker.as_deref().map(str::parse::<BrokerChoice>);
        let broker = broker.transpose().map_err(|why| format!("--broker: {why}"))?;
        let broker = match broker.or(file.broker.clone()).and_then(|choice| choice.0) {
            Some(url) => {
                let secret = membership.as_ref().map(|member| member.secret.derive("broker"));
                BrokerConfig::Amqp(amqp::Config { secret, ..amqp_config(url, &file) })
            }
            None if file.destination.is_empty() => {
                BrokerConfig::Embedded(embedded_config(flags.data, &file))
            }
            None => {
                return Err(Fatal::from(
                    "[destination] is for an outside broker; the embedded one keeps the settings \
                     that are given to PUT /jms/destinations/<address>"
                        .to_owned(),
                ));
            }
        };

        let loopback = listen.ip().to_canonical().is_loopback();
        let anonymous = flags.allow_anonymous.or(file.allow_anonymous).unwrap_or(false);
        let guarded = !secrets.credentials.is_empty();
        if guarded && anonymous {
            let why = "--allow-anonymous would let anyone do what the credentials are there to \
                       guard; leave out one or the other";
            return Err(why.into());
        }
        if !loopback && !anonymous && !guarded {
            return Err(Fatal::from(format!(
                "anyone who can reach {listen} could read and delete messages; listen on \
                 127.0.0.1, configure a [[token]], or accept that with --allow-anonymous"
            )));
        }
        let origins =
            if flags.cors_origin.is_empty() { &file.cors_origin } else { &flags.cors_origin };
        let access = http::Access {
            any_host: anonymous || guarded,
            loopback_origins: loopback,
            origins: origins.iter().map(|origin| origin.0.clone()).collect(),
        };
        Ok(Self {
            file: flags.config,
            threads: flags.threads.or(file.threads),
            secrets,
            logs: Logs {
                log_format: flags.logs.log_format.or(file.log_format),
                log_level: flags.logs.log_level.or(file.log_level),
            },
            listen,
            membership,
            broker,
            http: http_config(access, &file),
            topics: topic_limits(&file.limits),
            webhooks: file.webhook.into_iter().map(|webhook| webhook.0).collect(),
            aliases: file.alias.into_iter().map(|(alias, real)| (alias.0, real.0)).collect(),
        })
    }
}

fn embedded_config(data: Option<PathBuf>, file: &File) -> embedded::Config {
    let File { storage, limits, .. } = file;
    let default = embedded::Config::default();
    embedded::Config {
        auto_create: file.auto_create.unwrap_or(default.auto_create),
        direct_io: storage.direct_io.unwrap_or(default.direct_io),
        max_destinations: limits.destinations.map_or(default.max_destinations, |count| count.0),
        forget_after: file.forget_after.map_or(default.forget_after, |period| period.0),
        non_persistent_bytes: bytes(limits.non_persistent_memory, default.non_persistent_bytes),
        inbox_bytes: bytes(limits.inbox_memory, default.inbox_bytes),
        idempotency_bytes: bytes(limits.idempotency_memory, default.idempotency_bytes),
        outgoing_bytes: bytes(limits.outgoing_memory, default.outgoing_bytes),
        cache_bytes: bytes(storage.cache_size, default.cache_bytes),
        segment_bytes: bytes(storage.segment_size, default.segment_bytes),
        data: data.or(file.data.clone()).unwrap_or(default.data),
    }
}

fn amqp_config(url: amqp::Url, file: &File) -> amqp::Config {
    let settings = |given: &file::Retries| {
        let change = SettingsChange {
            max_deliveries: given.max_deliveries.and_then(|count| count.0.try_into().ok()),
            backoff_initial: given.retry_backoff.initial.map(|span| span.0),
            backoff_factor: given.retry_backoff.factor.map(|factor| factor.0),
            backoff_max: given.retry_backoff.max.map(|span| span.0),
            dead_letter_to: given.dead_letter_to.clone().map(|queue| Some(queue.0)),
            ..SettingsChange::default()
        };
        change.applied_to(Settings::default())
    };
    let destinations =
        file.destination.iter().map(|(place, given)| (place.0.clone(), settings(given)));
    let default = amqp::Config::new(url);
    amqp::Config {
        ca_file: file.ca_file.clone(),
        allow_object_messages: file.allow_object_messages,
        allow_broker_names: file.allow_broker_names,
        auto_create: file.auto_create.unwrap_or(default.auto_create),
        destinations: destinations.collect(),
        held_bytes: file.limits.leased_memory.map_or(default.held_bytes, Size::usize),
        ..default
    }
}

fn topic_limits(given: &file::Limits) -> TopicLimits {
    let default = TopicLimits::default();
    TopicLimits {
        bytes: given.topics_memory.map_or(default.bytes, Size::usize),
        windows: given.topic_windows.map_or(default.windows, |count| count.0),
    }
}

fn bytes<const MIN: u64, const MAX: u64>(size: Option<Size<MIN, MAX>>, default: u64) -> u64 {
    size.map_or(default, |size| size.0)
}

fn http_config(access: http::Access, file: &File) -> http::Config {
    let given = &file.limits;
    let default = http::Config::default();
    let usual = default.limits;
    let limits = wire::Limits {
        message_bytes: given.message_size.map_or(usual.message_bytes, Size::usize),
        batch_messages: given.batch_messages.map_or(usual.batch_messages, |count| count.0),
        batch_bytes: given.batch_size.map_or(usual.batch_bytes, Size::usize),
        properties_bytes: given.properties_size.map_or(usual.properties_bytes, Size::usize),
        selector: selector::Limits {
            bytes: given.selector_size.map_or(usual.selector.bytes, Size::usize),
            depth: given.selector_depth.map_or(usual.selector.depth, |count| count.0),
        },
        response_header_bytes: given
            .response_headers_size
            .map_or(usual.response_header_bytes, Size::usize),
    };
    http::Config {
        access,
        cluster: None,
        certificate: None,
        limits,
        max_connections: given.connections.map_or(default.max_connections, |count| count.0),
        request_timeout: given.request_timeout.map_or(default.request_timeout, |period| period.0),
        bodies_bytes: given.bodies_memory.map_or(default.bodies_bytes, Size::usize),
        metrics_destinations: given
            .metrics_destinations
            .map_or(default.metrics_destinations, |count| count.0),
        activemq_api: file.activemq_api,
    }
}
