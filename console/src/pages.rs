//! The files in `web/`, from the binary.

use axum::{
    Router,
    extract::Path,
    http::{
        StatusCode,
        header::{
            CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY,
            X_CONTENT_TYPE_OPTIONS,
        },
    },
    response::{IntoResponse, Response},
    routing::get,
};
use include_dir::{Dir, include_dir};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/web");

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; \
    form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
/// The SDK's build puts it into `web/`. It is one file, with a policy of its own inside.
const VERIFIER: &str = "verify.html";
const NO_VERIFIER: &str = "This node was built without verify.html, which takes Node.js to build. `make install` includes it, \
    and `npm --prefix sdk run build` makes sdk/dist/verify.html. The program tenzro-verify checks the same files.\n";

pub(crate) fn router() -> Router {
    let index = get(async || file("index.html"));
    Router::new()
        .route("/console", index.clone())
        .route("/console/", index)
        .route(
            "/console/{*path}",
            get(async |Path(path): Path<String>| file(&path)),
        )
}

fn file(path: &str) -> Response {
    let Some(file) = FILES.get_file(path) else {
        return (
            StatusCode::NOT_FOUND,
            if path == VERIFIER {
                NO_VERIFIER
            } else {
                "The console has no such page.\n"
            },
        )
            .into_response();
    };
    let kind = format!(
        "{}; charset=utf-8",
        mime_guess::from_path(path).first_or_octet_stream()
    );
    let headers = [
        (CONTENT_TYPE, kind.as_str()),
        (
            CONTENT_SECURITY_POLICY,
            if path == VERIFIER {
                "frame-ancestors 'none'"
            } else {
                POLICY
            },
        ),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        (CACHE_CONTROL, "no-cache"),
    ];
    (headers, file.contents()).into_response()
}
