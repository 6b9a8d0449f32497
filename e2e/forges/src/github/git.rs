//! Real bare repositories, served by `git http-backend`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::Shared;
use super::state::{self, DEFAULT_BRANCH, Repository};
use crate::{Access, Files};

/// A bare name in a cleared environment would be started by `fork`, which stalls a large process.
static GIT: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path)
        .map(|folder| folder.join("git"))
        .find(|git| git.is_file())
        .unwrap_or("git".into())
});

fn git() -> Command {
    let mut git = Command::new(&*GIT);
    git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("GIT_CONFIG_NOSYSTEM", "1");
    git
}

fn output_of(git: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
    let mut child = git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let mut stdin = child.stdin.take().context("git has no input")?;
    let output = std::thread::scope(|scope| {
        // Git may answer before it has read everything.
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output()
    })?;
    ensure!(output.status.success(), "{git:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}

pub(super) fn run(git_dir: &Path, arguments: &[&str], input: &str) -> Result<String> {
    Ok(String::from_utf8(output_of(git().env("GIT_DIR", git_dir).args(arguments), input.as_bytes())?)?)
}

/// A new branch starts from the default one. Gives the commit.
pub(super) fn commit(repository: &Repository, branch: &str, message: &str, files: Files) -> Result<String> {
    let data = |text: &str| format!("data {}\n{text}\n", text.len());
    let mut stream =
        format!("commit refs/heads/{branch}\ncommitter maintainer <maintainer@example.com> now\n");
    stream += &data(message);
    if let Some(parent) = repository.tip(branch).or_else(|| repository.tip(DEFAULT_BRANCH)) {
        stream += &format!("from {parent}\n");
    }
    for (path, text) in files {
        stream += &format!("M 100644 inline {path}\n{}", data(text));
    }
    run(&repository.git_dir, &["fast-import", "--quiet", "--date-format=now"], &stream)?;
    repository.tip(branch).context("git made no commit")
}

fn token_in(headers: &HeaderMap) -> Option<String> {
    let encoded = headers.get(header::AUTHORIZATION)?.to_str().ok()?.strip_prefix("Basic ")?;
    let pair = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    pair.strip_prefix("x-access-token:").map(Into::into)
}

pub(super) async fn serve(State(state): State<Shared>, request: Parts, body: Bytes) -> Response {
    let backend = match backend_for(&state, &request) {
        Ok(backend) => backend,
        Err(status) => {
            return (status, [(header::WWW_AUTHENTICATE, "Basic realm=\"GitHub\"")]).into_response();
        }
    };
    let answer = tokio::task::spawn_blocking(move || run_backend(backend, &body)).await;
    let answer = answer.map_err(Into::into).flatten();
    answer.unwrap_or_else(|error| (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}")).into_response())
}

/// The repository that a request names, the account that asks, and its access.
pub(super) fn admit<'a>(
    state: &'a mut state::State,
    request: &Parts,
) -> Result<(&'a Repository, String, Access), StatusCode> {
    let (name, _) = request.uri.path().split_once(".git/").ok_or(StatusCode::NOT_FOUND)?;
    let login = state
        .login(&token_in(&request.headers).unwrap_or_default(), name.rsplit('/').next())
        .map_err(|refusal| refusal.0)?;
    let repository = state.repository(name.trim_start_matches('/')).map_err(|_| StatusCode::NOT_FOUND)?;
    let access = repository.access_of(&login).ok_or(StatusCode::NOT_FOUND)?;
    Ok((repository, login, access))
}

fn backend_for(state: &Shared, request: &Parts) -> Result<Command, StatusCode> {
    let mut state = state.lock();
    let (repository, login, access) = admit(&mut state, request)?;
    let (_, rest) = request.uri.path().split_once(".git/").ok_or(StatusCode::NOT_FOUND)?;
    let query = request.uri.query().unwrap_or_default();
    let service = if rest == "info/refs" { query.strip_prefix("service=") } else { Some(rest) };
    match service {
        Some("git-upload-pack") => {}
        Some("git-receive-pack") if access >= Access::Write => {}
        // GitHub does not speak the dumb protocol either.
        _ => return Err(StatusCode::FORBIDDEN),
    }

    let mut backend = git();
    backend.arg("http-backend").env("GIT_HTTP_EXPORT_ALL", "1").env("GIT_PROJECT_ROOT", &repository.git_dir);
    backend.env("PATH_INFO", format!("/{rest}")).env("QUERY_STRING", query).env("REMOTE_USER", login);
    backend.env("REQUEST_METHOD", request.method.as_str());
    for (header, variable) in [
        ("content-type", "CONTENT_TYPE"),
        ("content-encoding", "HTTP_CONTENT_ENCODING"),
        ("git-protocol", "HTTP_GIT_PROTOCOL"),
    ] {
        backend.envs(request.headers.get(header).and_then(|value| Some((variable, value.to_str().ok()?))));
    }
    Ok(backend)
}

fn run_backend(mut backend: Command, body: &[u8]) -> Result<Response> {
    let mut head = output_of(backend.env("CONTENT_LENGTH", body.len().to_string()), body)?;
    let end = head.windows(4).position(|bytes| bytes == b"\r\n\r\n").context("git sent no headers")?;
    let body = head.split_off(end + 4);
    let mut response = Response::builder();
    for (name, value) in str::from_utf8(&head)?.lines().filter_map(|line| line.split_once(": ")) {
        response = match name {
            "Status" => response.status(value.split(' ').next().unwrap_or_default()),
            _ => response.header(name, value),
        };
    }
    Ok(response.body(Body::from(body))?)
}
