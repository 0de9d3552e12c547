//! Who may use the inbox, and from where.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use axum::http::{HeaderMap, Method, header};
use hookgate_approvals::Opened;
use hookgate_core::{Person, text};
use hookgate_host::locked;
use hookgate_ledger::{Ledger, Token};

use super::Options;
use super::draft::Draft;

pub fn secret() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)
        .map_err(|error| anyhow!("the system gave no random bytes: {error}"))?;
    Ok(hex::encode(bytes))
}

#[derive(Clone)]
struct SignIn {
    token_digest: String,
    form_key: String,
    since: Instant,
    /// The page of the request with this id shows the draft once.
    draft: Option<(i64, Draft)>,
}

#[derive(Clone)]
pub struct Visitor {
    pub person: Person,
    cookie_digest: String,
    /// Every form carries this key, which another site cannot know.
    pub form_key: String,
}

impl Visitor {
    /// Compares digests, so that the time taken tells nothing of the key.
    pub fn has_key(&self, sent: &str) -> bool {
        text::digest(sent) == text::digest(&self.form_key)
    }
}

pub struct Access {
    hosts: Vec<String>,
    is_https: bool,
    sign_in_lasts: Duration,
    /// Cookies ignore the port, so two inboxes on one machine need two names.
    cookie_name: String,
    /// The printed link's token, kept as a digest, signs in the account that started the inbox.
    owner: Option<(String, String)>,
    /// The key is the digest of the cookie.
    sign_ins: Mutex<HashMap<String, SignIn>>,
}

impl Access {
    /// Also returns the greeting to print. Only an inbox that is private to this machine prints a sign-in link.
    pub fn new(address: SocketAddr, options: Options) -> Result<(Self, String)> {
        let Options {
            url,
            owner: account,
            sign_in_lasts,
            ..
        } = options;
        let is_local = address.ip().is_loopback();
        ensure!(
            is_local || url.is_some(),
            "off loopback the inbox must know its own name. Add --url https://inbox.example.com."
        );
        let mut hosts = if is_local {
            vec![address.to_string(), format!("localhost:{}", address.port())]
        } else {
            Vec::new()
        };
        let (owner, greeting) = match url.map(|url| url.trim_end_matches('/')) {
            Some(url) => {
                let host = url
                    .strip_prefix("https://")
                    .or(url.strip_prefix("http://"))
                    .filter(|host| !host.contains('/'));
                let host = host.context(
                    "--url needs a scheme and no path. Write it like https://inbox.example.com.",
                )?;
                // A browser leaves the usual port out.
                let usual_port = if url.starts_with("https") {
                    ":443"
                } else {
                    ":80"
                };
                hosts.extend([host, host.trim_end_matches(usual_port)].map(str::to_lowercase));
                (
                    None,
                    format!(
                        "Listening on {address}. Approvers sign in at {url} with a token from `hookgate-inbox token add NAME`."
                    ),
                )
            }
            None => secret().map(|token| {
                (
                    Some((text::digest(&token), account)),
                    format!("Sign in at http://{address}/sign-in?token={token}"),
                )
            })?,
        };
        let (is_https, cookie_name) = (
            url.is_some_and(|url| url.starts_with("https://")),
            format!("hookgate{}", address.port()),
        );
        Ok((
            Self {
                hosts,
                is_https,
                sign_in_lasts,
                cookie_name,
                owner,
                sign_ins: Mutex::default(),
            },
            greeting,
        ))
    }

    /// A foreign Host is how a page on another site would reach a server on loopback.
    pub fn refusal(&self, method: &Method, headers: &HeaderMap) -> Option<&'static str> {
        let text = |name: &str| {
            headers
                .get(name)
                .map(|value| value.to_str().unwrap_or("").to_lowercase())
        };
        let is_ours = |host: &str| self.hosts.iter().any(|ours| ours == host);
        let is_cross_site = text("origin").is_some_and(|origin| {
            !origin
                .split_once("://")
                .is_some_and(|(_, host)| is_ours(host))
        }) || text("sec-fetch-site")
            .is_some_and(|site| site != "same-origin" && site != "none");
        if !text("host").is_some_and(|host| is_ours(&host)) {
            Some("This inbox does not answer to that host name. Start it with --url.")
        } else {
            (method != Method::GET && is_cross_site)
                .then_some("This request came from another site. Use the inbox's own page.")
        }
    }

    fn sign_ins(&self) -> MutexGuard<'_, HashMap<String, SignIn>> {
        let mut sign_ins = locked(&self.sign_ins);
        sign_ins.retain(|_, sign_in| sign_in.since.elapsed() < self.sign_in_lasts);
        sign_ins
    }

    fn person(&self, token_digest: &str, ledger: &Ledger) -> Result<Option<Person>> {
        match &self.owner {
            Some((digest, account)) if digest == token_digest => {
                Ok(Some(Person::without_token(account.clone())))
            }
            _ => Ok(ledger
                .tokens()
                .find(token_digest)?
                .and_then(Token::approver)),
        }
    }

    /// Any known token may read the metrics.
    pub fn may_scrape(&self, headers: &HeaderMap, ledger: &Ledger) -> Result<bool> {
        let sent = headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '));
        let Some((_, token)) = sent.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        else {
            return Ok(false);
        };
        let digest = Token::digest(token);
        Ok(ledger.tokens().find(&digest)?.is_some() || self.person(&digest, ledger)?.is_some())
    }

    pub fn keep_draft(&self, visitor: &Visitor, request: i64, draft: Draft) {
        if let Some(sign_in) = self.sign_ins().get_mut(&visitor.cookie_digest) {
            sign_in.draft = Some((request, draft));
        }
    }

    pub fn take_draft(&self, visitor: &Visitor, request: i64) -> Option<Draft> {
        let mut sign_ins = self.sign_ins();
        let draft = &mut sign_ins.get_mut(&visitor.cookie_digest)?.draft;
        draft
            .take_if(|(id, _)| *id == request)
            .map(|(_, draft)| draft)
    }

    /// Returns the `Set-Cookie` value, if the token is good.
    pub fn sign_in(
        &self,
        token: &str,
        ledger: &Ledger,
        draft: Option<(i64, Draft)>,
    ) -> Result<Option<String>> {
        let (token_digest, cookie) = (Token::digest(token), secret()?);
        if self.person(&token_digest, ledger)?.is_none() {
            return Ok(None);
        }
        self.sign_ins().insert(
            text::digest(&cookie),
            SignIn {
                token_digest,
                form_key: secret()?,
                since: Instant::now(),
                draft,
            },
        );
        Ok(Some(format!(
            "{}={cookie}; Path=/; HttpOnly; SameSite=Lax{}",
            self.cookie_name,
            if self.is_https { "; Secure" } else { "" }
        )))
    }

    fn cookie_digest(&self, headers: &HeaderMap) -> Option<String> {
        let cookies = headers
            .get_all(header::COOKIE)
            .iter()
            .filter_map(|line| line.to_str().ok())
            .flat_map(|line| line.split(';'));
        cookies
            .filter_map(|cookie| cookie.trim().split_once('='))
            .find(|(name, _)| *name == self.cookie_name)
            .map(|(_, value)| text::digest(value))
    }

    pub fn sign_out(&self, headers: &HeaderMap) {
        self.cookie_digest(headers)
            .map(|digest| self.sign_ins().remove(&digest));
    }

    /// The token is looked up on every request, so revoking it takes effect at once.
    pub fn visitor(
        &self,
        headers: &HeaderMap,
        open: impl FnOnce() -> Result<Opened>,
    ) -> Result<Option<(Visitor, Opened)>> {
        let cookie_digest = self.cookie_digest(headers).unwrap_or_default();
        let Some(SignIn {
            token_digest,
            form_key,
            ..
        }) = self.sign_ins().get(&cookie_digest).cloned()
        else {
            return Ok(None);
        };
        let opened = open()?;
        let person = self.person(&token_digest, &opened.ledger)?;
        Ok(person.map(|person| {
            (
                Visitor {
                    person,
                    cookie_digest,
                    form_key,
                },
                opened,
            )
        }))
    }
}
