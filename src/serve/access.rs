//! Who may use the page's API, and under what name.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::{fs, io};

use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use subtle::ConstantTimeEq;

use super::api::Refusal;

const SHORTEST_TOKEN: usize = 16;
/// Where a trusted proxy names the user.
const FORWARDED_USER: &str = "x-forwarded-user";

/// What is wrong with a file of tokens. No message repeats a token.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum BadTokens {
    #[error("{0}: cannot read: {1}")]
    Read(String, io::Error),
    #[error(
        "{0}: expected lines of NAME=TOKEN, each with a different token of {SHORTEST_TOKEN} or more ASCII characters"
    )]
    Line(String),
    #[error("--trusted-proxy is {0:?}, which is not a name in --tokens")]
    NoProxy(String),
}

/// Named tokens. With none, only this machine is served.
#[derive(Default)]
pub struct Access {
    tokens: Vec<(String, String)>,
    proxy: Option<String>,
}

impl Access {
    /// Reads lines of `NAME=TOKEN`. The holder of the token called `proxy` is trusted to name each user.
    pub fn read(path: Option<&Path>, proxy: Option<String>) -> Result<Self, BadTokens> {
        let mut tokens = Vec::<(String, String)>::new();
        if let Some(path) = path {
            let text = fs::read_to_string(path).map_err(|cause| BadTokens::Read(path.display().to_string(), cause))?;
            let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
            for (line, number) in lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')) {
                let is_sound = |&(name, token): &(&str, &str)| {
                    let is_new = tokens.iter().all(|(_, other)| other != token);
                    !name.is_empty()
                        && token.len() >= SHORTEST_TOKEN
                        && token.bytes().all(|it| it.is_ascii_graphic())
                        && is_new
                };
                let entry = line.split_once('=').map(|(name, token)| (name.trim(), token.trim())).filter(is_sound);
                let (name, token) =
                    entry.ok_or_else(|| BadTokens::Line(format!("{}, line {number}", path.display())))?;
                tokens.push((name.into(), token.into()));
            }
            if tokens.is_empty() {
                return Err(BadTokens::Line(path.display().to_string()));
            }
        }
        match proxy {
            Some(proxy) if tokens.iter().all(|(name, _)| *name != proxy) => Err(BadTokens::NoProxy(proxy)),
            proxy => Ok(Self { tokens, proxy }),
        }
    }

    /// Whether anybody can use the API at this address.
    pub fn admits_anyone_at(&self, address: SocketAddr) -> bool {
        address.ip().is_loopback() || !self.tokens.is_empty()
    }

    /// The name of whoever made a request to `address`.
    pub(super) fn user(&self, address: SocketAddr, headers: &HeaderMap) -> Result<String, Refusal> {
        let header = |name: &str| headers.get(name).and_then(|value| str::from_utf8(value.as_bytes()).ok());
        let (host, forbid) = (header(HOST.as_str()), |why: &str| Err(Refusal(StatusCode::FORBIDDEN, why.into())));
        let is_foreign = match (header("sec-fetch-site"), header(ORIGIN.as_str())) {
            (Some(site), _) => !["same-origin", "none"].contains(&site),
            // Behind a proxy the two may differ, but another site has no token to send.
            (None, Some(origin)) => self.tokens.is_empty() && origin.split_once("://").map(|it| it.1) != host,
            (None, None) => false,
        };
        if is_foreign {
            return forbid("requests from other sites are refused");
        }
        if self.tokens.is_empty() {
            return match host {
                _ if !address.ip().is_loopback() => forbid("this address is not loopback, so the page needs --tokens"),
                // Another site can point its own name at this machine.
                Some(host) if names_this_machine(host) => Ok("local".into()),
                _ => forbid("with no --tokens, the page is served only as localhost or at a loopback address"),
            };
        }
        let given = header(AUTHORIZATION.as_str()).and_then(|value| value.strip_prefix("Bearer ")).unwrap_or_default();
        match self.tokens.iter().find(|(_, token)| token.as_bytes().ct_eq(given.as_bytes()).into()) {
            None => Err(Refusal(StatusCode::UNAUTHORIZED, "a token is needed".into())),
            Some((name, _)) if Some(name) != self.proxy.as_ref() => Ok(name.clone()),
            Some(_) => match header(FORWARDED_USER).filter(|user| !user.is_empty()) {
                Some(user) => Ok(user.into()),
                None => forbid("the proxy named no user in X-Forwarded-User"),
            },
        }
    }
}

fn names_this_machine(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}
