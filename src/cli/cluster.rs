//! `--advertise` and the cluster's secret, which only make sense together.

use super::file::File;
use super::secrets::{Secret, given_secret};
use crate::http::cluster::{self, Location};

/// There is no flag for it, since other users could see that.
const SECRET_VARIABLE: &str = "JMSGATE_CLUSTER_SECRET";

pub struct Membership {
    pub advertised: Location,
    pub secret: cluster::Secret,
}

impl Membership {
    /// `flag` is not left to clap, whose refusal would repeat a password in it.
    pub fn load(flag: Option<&str>, file: &mut File) -> Result<Option<Self>, String> {
        let flag = flag.map(str::parse).transpose().map_err(|why| format!("--advertise: {why}"))?;
        let secret = match std::env::var(SECRET_VARIABLE) {
            Ok(text) => given_secret(Some(Secret(text)), None),
            Err(_) => given_secret(file.cluster_secret.take(), file.cluster_secret_file.take()),
        };
        let secret = secret.and_then(|text| text.as_deref().map(cluster::Secret::new).transpose());
        let secret = secret.map_err(|why| format!("cluster-secret: {why}"))?;
        match (flag.or(file.advertise.take()), secret) {
            (Some(advertised), Some(secret)) => Ok(Some(Self { advertised, secret })),
            (None, None) => Ok(None),
            (Some(_), None) => Err(format!(
                "--advertise needs a secret that all gateways share; set {SECRET_VARIABLE}, or \
                 cluster-secret in the configuration file"
            )),
            (None, Some(_)) => Err("there is a cluster-secret, but other gateways could not \
                                    reach this one; say where with --advertise"
                .to_owned()),
        }
    }
}
