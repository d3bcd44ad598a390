//! The routes of the page and of its API.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::rejection::{JsonRejection, PathRejection, QueryRejection};
use axum::extract::{Extension, Path, Query, Request, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::middleware::{Next, from_fn, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use compact_str::CompactString;
use serde::Deserialize;
use serde_json::{Value, json};

use super::desk::{self, Desk};
use super::queue::Selection;
use super::{Access, connections};
use crate::archive;
use crate::party::{ACCOUNT, Party};
use crate::source::parse_kind;
use crate::verdicts::{self, Action, Verdict};

const MOST_NODES: usize = 1000;
const LONGEST_NOTE: usize = 4000;
const LONGEST_SNOOZE_DAYS: u16 = 365;

const SCRIPT: &str = "text/javascript; charset=utf-8";
/// The page's files: where each is served, its type and its text.
const FILES: [(&str, &str, &str); 12] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/style.css", "text/css; charset=utf-8", include_str!("page/style.css")),
    ("/main.js", SCRIPT, include_str!("page/main.js")),
    ("/api.js", SCRIPT, include_str!("page/api.js")),
    ("/dom.js", SCRIPT, include_str!("page/dom.js")),
    ("/nodes.js", SCRIPT, include_str!("page/nodes.js")),
    ("/queue.js", SCRIPT, include_str!("page/queue.js")),
    ("/subjects.js", SCRIPT, include_str!("page/subjects.js")),
    ("/transactions.js", SCRIPT, include_str!("page/transactions.js")),
    ("/verdicts.js", SCRIPT, include_str!("page/verdicts.js")),
    ("/pictures.js", SCRIPT, include_str!("page/pictures.js")),
    ("/support.js", SCRIPT, include_str!("page/support.js")),
];

/// The page loads only its own files, and no other site can embed or keep anything that is served.
const HEADERS: [(HeaderName, &str); 5] = [
    (
        CONTENT_SECURITY_POLICY,
        "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    (HeaderName::from_static("x-content-type-options"), "nosniff"),
    (HeaderName::from_static("referrer-policy"), "same-origin"),
    (CACHE_CONTROL, "no-store"),
];

/// An answer that says what was wrong.
pub(super) struct Refusal(pub StatusCode, pub String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}

macro_rules! refusal_from {
    ($($error:ty => $status:expr),*) => {$(
        impl From<$error> for Refusal {
            fn from(error: $error) -> Self {
                let status: fn(&$error) -> StatusCode = $status;
                Self(status(&error), error.to_string())
            }
        }
    )*};
}

refusal_from! {
    JsonRejection => JsonRejection::status,
    PathRejection => PathRejection::status,
    QueryRejection => QueryRejection::status,
    archive::Error => |_| StatusCode::INTERNAL_SERVER_ERROR,
    tokio::task::JoinError => |_| StatusCode::INTERNAL_SERVER_ERROR,
    verdicts::Error => |error| match error {
        verdicts::Error::CannotUndo(_) => StatusCode::CONFLICT,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

type Answer = Result<Json<Value>, Refusal>;
type Shared = State<Arc<Desk>>;

#[derive(Clone)]
struct User(String);

/// The page and its API, for a server at `address`.
pub(super) fn routes(desk: Arc<Desk>, access: Access, address: SocketAddr) -> Router {
    let access = Arc::new(access);
    let admit = move |mut request: Request, next: Next| {
        let user = access.user(address, request.headers());
        async move {
            request.extensions_mut().insert(User(user?));
            Ok::<_, Refusal>(next.run(request).await)
        }
    };
    let api = Router::new()
        .route("/api/status", get(status))
        .route("/api/cases", get(cases))
        .route("/api/cases.csv", get(cases_as_csv))
        .route("/api/cases/{id}", get(case))
        .route("/api/node", get(node))
        .route("/api/kinds", get(kinds))
        .route("/api/support", get(support))
        .route("/api/verdicts", post(verdict))
        .route_layer(from_fn(admit))
        .with_state(desk);
    let with_file =
        |routes: Router, (path, kind, text)| routes.route(path, get(async move || ([(CONTENT_TYPE, kind)], text)));
    FILES.into_iter().fold(api, with_file).layer(map_response(async |mut response: Response| {
        response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }))
}

/// Does work that reads files, and leaves the server's own thread free for `/health`.
async fn aside<T: Send + 'static, E: Into<Refusal> + Send + 'static>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, Refusal> {
    connections::run_as_busy(tokio::task::spawn_blocking(work)).await?.map_err(Into::into)
}

async fn view<T: Send + 'static>(
    desk: Arc<Desk>,
    view: impl Fn(&Desk) -> Result<T, archive::Error> + Send + 'static,
) -> Result<T, Refusal> {
    aside(move || desk.steadily(view)).await
}

fn found(view: Option<Value>, what: &str) -> Answer {
    view.map(Json).ok_or_else(|| Refusal(StatusCode::NOT_FOUND, format!("there is no such {what}")))
}

async fn status(State(desk): Shared, Extension(User(user)): Extension<User>) -> Answer {
    aside(move || desk.status(&user)).await.map(Json)
}

async fn cases(State(desk): Shared, selection: Result<Query<Selection>, QueryRejection>) -> Answer {
    let Query(selection) = selection?;
    view(desk, move |desk| desk.cases(&selection)).await.map(Json)
}

async fn cases_as_csv(
    State(desk): Shared,
    selection: Result<Query<Selection>, QueryRejection>,
) -> Result<Response, Refusal> {
    let Query(selection) = selection?;
    let headers = [(CONTENT_TYPE, "text/csv; charset=utf-8"), (CONTENT_DISPOSITION, "attachment; filename=cases.csv")];
    Ok((headers, view(desk, move |desk| desk.cases_as_csv(&selection)).await?).into_response())
}

async fn case(State(desk): Shared, id: Result<Path<u64>, PathRejection>) -> Answer {
    let Path(id) = id?;
    found(view(desk, move |desk| desk.case(id)).await?, "case")
}

fn given_kind(kind: &str) -> Result<CompactString, Refusal> {
    parse_kind(kind).map_err(|bad| Refusal(StatusCode::UNPROCESSABLE_ENTITY, bad.to_string()))
}

/// The kind that is meant by an id that comes with none.
fn only_kind(desk: &Desk, id: &str) -> Result<CompactString, Refusal> {
    match &Vec::from_iter(desk.steadily(|desk| desk.kinds_of(id))?)[..] {
        [] => Ok(ACCOUNT.into()),
        [kind] => Ok(kind.clone()),
        kinds => Err(Refusal(
            StatusCode::CONFLICT,
            format!("{id} is the id of several nodes; give a kind: {}", kinds.join(", ")),
        )),
    }
}

/// An id is not part of the path, where `..` would mean something.
#[derive(Deserialize)]
struct Named {
    id: String,
    kind: Option<String>,
}

async fn node(State(desk): Shared, named: Result<Query<Named>, QueryRejection>) -> Answer {
    let Query(Named { id, kind }) = named?;
    let look_up = move || {
        let kind = kind.map_or_else(|| only_kind(&desk, &id), |kind| given_kind(&kind))?;
        Ok::<_, Refusal>(desk.steadily(|desk| desk.node(Party { kind: &kind, id: &id }))?)
    };
    found(aside(look_up).await?, "node")
}

async fn kinds(State(desk): Shared, named: Result<Query<Named>, QueryRejection>) -> Answer {
    let Query(Named { id, .. }) = named?;
    Ok(Json(json!({ "kinds": view(desk, move |desk| desk.kinds_of(&id)).await? })))
}

async fn support(State(desk): Shared) -> Answer {
    view(desk, Desk::support).await.map(Json)
}

#[derive(Deserialize)]
struct Given {
    #[serde(flatten)]
    action: Action,
    #[serde(default)]
    nodes: Vec<CompactString>,
    kinds: Option<Vec<String>>,
    #[serde(default)]
    note: String,
}

impl Given {
    fn fault(&self) -> Option<String> {
        let is_id = |node: &CompactString| {
            !node.is_empty() && node.trim() == node && !node.ends_with('\0') && node.len() <= crate::source::LONGEST_ID
        };
        match self.action {
            _ if self.note.chars().count() > LONGEST_NOTE => Some(format!("a note may have {LONGEST_NOTE} characters")),
            _ if self.kinds.as_ref().is_some_and(|kinds| kinds.len() != self.nodes.len()) => {
                Some("a verdict needs one kind for each node, or no kinds".into())
            }
            Action::Undo { .. } => (!self.nodes.is_empty()).then(|| "an undoing takes no nodes".into()),
            Action::Snooze { days } if !(1..=LONGEST_SNOOZE_DAYS).contains(&days) => {
                Some(format!("a snooze lasts from 1 to {LONGEST_SNOOZE_DAYS} days"))
            }
            _ if (1..=MOST_NODES).contains(&self.nodes.len()) && self.nodes.iter().all(is_id) => None,
            _ => Some(format!("a verdict needs the ids of 1 to {MOST_NODES} nodes")),
        }
    }
}

async fn verdict(
    State(desk): Shared,
    Extension(User(by)): Extension<User>,
    given: Result<Json<Given>, JsonRejection>,
) -> Answer {
    let Json(given) = given?;
    if let Some(fault) = given.fault() {
        return Err(Refusal(StatusCode::UNPROCESSABLE_ENTITY, fault));
    }
    let record = move || {
        let (Given { action, nodes, kinds, note }, time) = (given, jiff::Timestamp::now());
        let kinds = match kinds {
            Some(kinds) => kinds.iter().map(|kind| given_kind(kind)).collect::<Result<_, _>>()?,
            None => nodes.iter().map(|id| only_kind(&desk, id)).collect::<Result<_, _>>()?,
        };
        let verdict = Verdict { id: 0, time, by, action, nodes, kinds, alerts: Vec::new(), note };
        let alerts = desk.steadily(|desk| desk.latest_alerts(verdict.keys()))?;
        let verdict = desk.verdicts.record(Verdict { alerts, ..verdict })?;
        Ok::<_, Refusal>(desk::show(&verdict, &desk.verdicts.ledger()))
    };
    aside(record).await.map(Json)
}
