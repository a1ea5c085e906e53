//! The console: server-rendered pages with no script and no outside assets.
//!
//! A page is a module in `pages` with a `build_routes()`, merged below, and a line in `layout::NAVIGATION`. Its
//! handlers take a [`ConsoleUser`](session::ConsoleUser). Every list is a [`List`](list::List), and every POST passes
//! through [`form`]. Markup escapes whatever is spliced into it.

mod error;
mod form;
mod labels;
mod language;
mod layout;
mod list;
mod page_url;
mod pages;
mod plot;
mod policy;
mod relative_urls;
mod session;
mod time_field;
mod widgets;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::{StatusCode, header},
    middleware,
    response::Redirect,
    routing::{any, get},
};

use crate::service::Context;

const HOME: &str = "/console";

pub(crate) fn build_router(context: Context) -> Router {
    Router::new()
        .route("/console/{*unknown}", any(StatusCode::NOT_FOUND))
        .route("/console/language", get(language::switch_language))
        .merge(pages::account::build_routes())
        .merge(pages::attachments::build_routes())
        .merge(pages::audit::build_routes())
        .merge(pages::catalog_grants::build_routes())
        .merge(pages::catalog_import::build_routes())
        .merge(pages::catalogs::build_routes())
        .merge(pages::data::build_routes())
        .merge(pages::document::build_routes())
        .merge(pages::documents::build_routes())
        .merge(pages::fleet::build_routes())
        .merge(pages::hold::build_routes())
        .merge(pages::import_preview::build_routes())
        .merge(pages::import_record::build_routes())
        .merge(pages::reconciliation::build_routes())
        .merge(pages::sign_in::build_routes())
        .merge(pages::stream::build_routes())
        .merge(pages::streams::build_routes())
        .merge(pages::tables::build_routes())
        .merge(pages::todo::build_routes())
        .merge(pages::tokens::build_routes())
        .merge(pages::users::build_routes())
        .route_layer(middleware::from_fn_with_state(context.clone(), policy::handle_request))
        // `form` limits each body by its type.
        .route_layer(DefaultBodyLimit::disable())
        .route("/", get(Redirect::to(HOME)))
        .route("/console/", get(Redirect::to(HOME)))
        .route("/console/style.css", get(([(header::CONTENT_TYPE, "text/css")], include_str!("style.css"))))
        .route_layer(middleware::map_response(policy::add_security_headers))
        .route_layer(middleware::from_fn(relative_urls::rewrite_response))
        .with_state(context)
}
