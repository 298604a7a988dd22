//! Refreshes the token of a kubeconfig's `oidc` auth provider, and saves the result as kubectl does.
//!
//! kube's own refresh saves nothing. Most providers take a refresh token only once, so that would log
//! the user out of kubectl.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine as _};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE};
use hyper::{Request, Uri};
use jiff::Timestamp;
use kube::Config;
use kube::config::AuthInfo;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tracing::warn;

use super::own_proxy::proxy_for;
use super::{Api, describe, kubeconfig, status};

/// A token with fewer seconds left might expire while the command runs.
const MARGIN: i64 = 10;

type Settings = HashMap<String, String>;

#[derive(Deserialize)]
struct Claims {
    exp: i64,
}

#[derive(Deserialize)]
struct ProviderMetadata {
    token_endpoint: String,
}

#[derive(Deserialize)]
struct Tokens {
    id_token: String,
    refresh_token: Option<String>,
}

/// Gives `user` a current token in the place of its provider. It came from one of these `files`.
pub(super) async fn refresh(user: &mut AuthInfo, files: &[PathBuf]) -> Result<()> {
    let Some(provider) = user.auth_provider.take_if(|it| it.name == "oidc") else { return Ok(()) };
    let setting = |key| provider.config.get(key).filter(|it| !it.is_empty());
    let (id_token, refresh_token) = (setting("id-token"), setting("refresh-token"));
    let token = match refresh_token.filter(|_| id_token.is_none_or(|it| has_expired(it))) {
        Some(refresh_token) => {
            let new = redeem(&provider.config, refresh_token).await;
            let new =
                new.context("its OIDC token has expired, and cannot be refreshed; log in again")?;
            let swaps = [
                id_token.zip(Some(&new.id_token)),
                Some(refresh_token).zip(new.refresh_token.as_ref()),
            ];
            for file in files {
                if let Err(error) = save(file, swaps.into_iter().flatten()) {
                    warn!(
                        "cannot save the new OIDC tokens, so you may have to log in again: {error}"
                    );
                }
            }
            new.id_token
        }
        None => id_token.context("its OIDC provider has no token; log in again")?.clone(),
    };
    user.token = Some(token.into());
    Ok(())
}

fn has_expired(token: &str) -> bool {
    let claims = token.split('.').nth(1).and_then(|it| BASE64_URL_SAFE_NO_PAD.decode(it).ok());
    let claims = claims.and_then(|it| serde_json::from_slice::<Claims>(&it).ok());
    claims.is_none_or(|it| it.exp < Timestamp::now().as_second() + MARGIN)
}

async fn redeem(settings: &Settings, refresh_token: &str) -> Result<Tokens> {
    let setting = |key| settings.get(key).map_or("", String::as_str);
    let issuer = setting("idp-issuer-url").trim_end_matches('/');
    let metadata =
        Request::get(format!("{issuer}/.well-known/openid-configuration")).body(Vec::new());
    let metadata: ProviderMetadata =
        ask(settings, metadata.context("its idp-issuer-url is no URL")?).await?;

    let encoded =
        |key| form_urlencoded::byte_serialize(setting(key).as_bytes()).collect::<String>();
    let form = [
        ("grant_type", "refresh_token"),
        ("refresh_token", refresh_token),
        ("client_id", setting("client-id")),
    ];
    let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
    let mut request = Request::post(metadata.token_endpoint)
        .header(CONTENT_TYPE, "application/x-www-form-urlencoded");
    if !setting("client-secret").is_empty() {
        let client = BASE64_STANDARD.encode(format!(
            "{}:{}",
            encoded("client-id"),
            encoded("client-secret")
        ));
        request = request.header(AUTHORIZATION, format!("Basic {client}"));
    }
    ask(settings, request.body(form.into_bytes())?).await
}

async fn ask<T: DeserializeOwned>(settings: &Settings, request: Request<Vec<u8>>) -> Result<T> {
    let mut origin = request.uri().clone().into_parts();
    origin.path_and_query = Some("/".parse()?);
    let mut config = Config::new(Uri::from_parts(origin)?);
    let setting = |key| settings.get(key).filter(|it| !it.is_empty());
    let authority =
        match (setting("idp-certificate-authority-data"), setting("idp-certificate-authority")) {
            (Some(data), _) => Some(BASE64_STANDARD.decode(data)?),
            (None, path) => path
                .map(fs::read)
                .transpose()
                .context("cannot read its idp-certificate-authority")?,
        };
    config.root_cert = authority.map(|pem| kubeconfig::certificates(&pem)).transpose()?;
    let proxy = proxy_for(&config)?;
    let answer = Api::attended(config, proxy)?.client.request_text(request).await;
    // What the provider says may repeat a token.
    let answer = answer.map_err(Into::into).map_err(|error| match status(&error) {
        Some(_) => anyhow!("the provider refuses"),
        None => anyhow!(describe(&error)),
    })?;
    serde_json::from_str(&answer).ok().context("the provider's answer cannot be read")
}

/// Replaces the tokens in the text, so that all else in the file stays as it was written.
fn save<'a>(file: &PathBuf, swaps: impl Iterator<Item = (&'a String, &'a String)>) -> Result<()> {
    let before = fs::read_to_string(file)?;
    let swap = |text: String, (old, new): (&String, &String)| {
        let own = |line: &str| {
            if line.contains("-token") { line.replace(old, new) } else { line.to_owned() }
        };
        text.split_inclusive('\n').map(own).collect()
    };
    let after = swaps.fold(before.clone(), swap);
    Ok(if after == before { Ok(()) } else { fs::write(file, after) }?)
}
