//! The OpenAPI description of the protocol, built from the wire types. `openapi.json` is a copy that a test keeps
//! current.

mod attachments;

use std::ops::RangeInclusive;

use schemars::{Schema, SchemaGenerator, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Value, json};

use crate::{
    Batch, BatchReply, CATALOG_PATH, CatalogPage, CatalogRequest, DOCUMENTS_PATH, FEED_PAGE_ENTRIES, FEED_PATH,
    FeedPage, HELLO_PATH, Hello, HelloReply, Problem, READINGS_PATH, Readings, ReadingsReply, STREAM_PAGE_ENTRIES,
    StreamPage, TerminalId, limits, ppmd,
};

const BAD_REQUEST: (&str, &str) = ("400", "The request is malformed.");
const UNAUTHORIZED: (&str, &str) = ("401", "The token is missing, unknown or revoked.");
const TOO_MANY_REQUESTS: (&str, &str) = ("429", "Too many requests. `Retry-After` gives the retry delay.");
const INTERNAL_ERROR: (&str, &str) = ("500", "The receiver failed, perhaps because of something in the request.");
const UNAVAILABLE: (&str, &str) = ("503", "The receiver is temporarily unavailable for all requests.");

const UPLOAD_ERRORS: &[(&str, &str)] = &[
    BAD_REQUEST,
    UNAUTHORIZED,
    ("403", "The token belongs to another terminal than the one that the request names."),
    ("408", "Reading the request body timed out."),
    ("413", "The body, or a list in it, is over its limit."),
    ("415", "`Content-Encoding` is something other than gzip."),
    TOO_MANY_REQUESTS,
    INTERNAL_ERROR,
    UNAVAILABLE,
];

const FEED_ERRORS: &[(&str, &str)] = &[
    BAD_REQUEST,
    UNAUTHORIZED,
    ("409", "`after` is past the end of the feed, so the database was restored from a backup."),
    TOO_MANY_REQUESTS,
    INTERNAL_ERROR,
    UNAVAILABLE,
];

const UNPROCESSABLE: (&str, &str) =
    ("422", "The types are correct, but a name, a range, a block or a cursor is invalid.");

const CATALOG_ERRORS: [(&str, &str); 4] = [
    ("403", "The catalog is not granted to the terminal, or the token belongs to another terminal."),
    ("404", "The receiver has no catalog of this name."),
    ("410", "The request has a `position`, and the grant or the catalog is gone. The terminal deletes its copy."),
    ("422", "`appliedSeqs` from `fromSeq` on does not fit a reply."),
];

const STREAM_ERRORS: &[(&str, &str)] = &[
    BAD_REQUEST,
    UNAUTHORIZED,
    ("404", "The terminal has sent nothing on this stream."),
    UNPROCESSABLE,
    TOO_MANY_REQUESTS,
    INTERNAL_ERROR,
    UNAVAILABLE,
];

/// The document, in OpenAPI 3.0, which Java's generators read best.
pub fn document() -> Value {
    let mut generator =
        SchemaSettings::openapi3().with_transform(RecursiveTransform(add_integer_bounds)).into_generator();
    let problem = generator.subschema_for::<Problem>();
    let upload = |id: &str, summary: &str, request: Schema, reply: Schema| {
        json!({ "post": {
            "operationId": id,
            "summary": summary,
            "security": [{ "terminalToken": [] }],
            "requestBody": { "required": true, "content": describe_content(&request) },
            "responses": describe_responses(&reply, UPLOAD_ERRORS, &problem),
        }})
    };
    let page_entries = i64::from(FEED_PAGE_ENTRIES);
    let mut paths = json!({
        HELLO_PATH: upload(
            "hello",
            "Probe the receiver, and collect decisions on held records",
            generator.subschema_for::<Hello>(),
            generator.subschema_for::<HelloReply>(),
        ),
        DOCUMENTS_PATH: upload(
            "uploadDocuments",
            "Process a batch of records, in order and in one transaction",
            generator.subschema_for::<Batch>(),
            generator.subschema_for::<BatchReply>(),
        ),
        FEED_PATH: { "get": {
            "operationId": "readFeed",
            "summary": "Read applied documents in order. Terminals never call this",
            "security": [{ "readerToken": [] }],
            "parameters": [
                describe_integer_parameter("after", "The last position already read.", 0..=i64::MAX, 0),
                describe_integer_parameter("limit", "The maximum number of entries.", 1..=page_entries, page_entries),
            ],
            "responses": describe_responses(&generator.subschema_for::<FeedPage>(), FEED_ERRORS, &problem),
        }},
    });
    paths[READINGS_PATH] = upload(
        "uploadReadings",
        "Store some of a stream's readings, and get the receiver's position",
        generator.subschema_for::<Readings>(),
        generator.subschema_for::<ReadingsReply>(),
    );
    paths[CATALOG_PATH] = upload(
        "readCatalog",
        "Get the next page of a catalog's changes",
        generator.subschema_for::<CatalogRequest>(),
        generator.subschema_for::<CatalogPage>(),
    );
    for (status, description) in CATALOG_ERRORS {
        paths[CATALOG_PATH]["post"]["responses"][status] = describe_response(description, &problem);
    }
    paths[READINGS_PATH]["post"]["responses"][UNPROCESSABLE.0] = describe_response(UNPROCESSABLE.1, &problem);
    paths[READINGS_PATH]["get"] = describe_read_stream(&mut generator, &problem);
    add_ppmd_encoding(&mut paths);
    attachments::add_paths(&mut paths, &problem);
    let description = format!(
        "Times are milliseconds since the Unix epoch. A request body may be sent with `Content-Encoding: gzip`, and is \
         at most {} MiB after decompression. Members that a reader does not know are ignored.",
        limits::REQUEST_BYTES >> 20
    );
    json!({
        "openapi": "3.0.3",
        "info": { "title": "Stowline batch protocol", "version": "1", "description": description },
        "paths": paths,
        "components": {
            "schemas": generator.take_definitions(true),
            "securitySchemes": {
                "terminalToken": { "type": "http", "scheme": "bearer", "description": "Issued to one terminal." },
                "readerToken": {
                    "type": "http",
                    "scheme": "bearer",
                    "description": "Issued to a system that reads the feed or streams.",
                },
            },
        },
    })
}

/// The binary bodies are in descriptions only, so that generated code has one JSON body for each operation.
fn add_ppmd_encoding(paths: &mut Value) {
    let media_type = ppmd::MEDIA_TYPE;
    let offer = format!("Optional. If it lists `{media_type}`, the terminal may send batches in the PPMd encoding.");
    for path in [HELLO_PATH, DOCUMENTS_PATH] {
        paths[path]["post"]["responses"]["200"]["headers"] =
            json!({ "Accept-Post": { "description": offer, "schema": { "type": "string" } } });
    }
    let operation = &mut paths[DOCUMENTS_PATH]["post"];
    operation["description"] = json!(format!(
        "If the receiver has listed `{media_type}` in `Accept-Post`, the body may have that media type: the same JSON, \
         up to {} MiB, in the PPMd encoding that docs/protocol.md specifies. The 200 response may then have it too.",
        limits::PPMD_BYTES >> 20
    ));
    operation["responses"]["415"]["description"] = json!(
        "`Content-Encoding` is something other than gzip, or a PPMd body is corrupt or its dictionary is unknown."
    );
}

fn describe_read_stream(generator: &mut SchemaGenerator, problem: &Schema) -> Value {
    let (text, time) = (json!({ "type": "string" }), describe_integer(i64::MIN..=i64::MAX));
    let page_entries = i64::from(STREAM_PAGE_ENTRIES);
    let required = |mut parameter: Value| {
        parameter["required"] = true.into();
        parameter
    };
    json!({
        "operationId": "readStream",
        "summary": "Read a stream's readings and gaps, by time and then sequence. Terminals never call this",
        "security": [{ "readerToken": [] }],
        "parameters": [
            required(describe_parameter("terminalId", "The station.", generator.subschema_for::<TerminalId>().as_value())),
            required(describe_parameter("stream", "The stream's name.", &text)),
            describe_parameter("point", "Only this point's readings. Gaps are still included.", &text),
            describe_parameter("from", "Only from this time on.", &time),
            describe_parameter("to", "Only before this time.", &time),
            describe_parameter("after", "The `next` of the previous page.", &text),
            describe_integer_parameter("limit", "The maximum number of entries.", 1..=page_entries, page_entries),
        ],
        "responses": describe_responses(&generator.subschema_for::<StreamPage>(), STREAM_ERRORS, problem),
    })
}

/// A `format` is only a hint, and Java's generators know only `int32` and `int64`.
fn add_integer_bounds(schema: &mut Schema) {
    let (minimum, maximum) = match schema.get("format").and_then(Value::as_str) {
        Some("int64") => (i64::MIN, i64::MAX),
        Some("uint64") => (0, i64::MAX),
        Some("int32") => (i32::MIN.into(), i32::MAX.into()),
        Some("uint32") => (0, u32::MAX.into()),
        Some("uint8") => (0, u8::MAX.into()),
        _ => return,
    };
    for (keyword, value) in [("format", json!("int64")), ("minimum", json!(minimum)), ("maximum", json!(maximum))] {
        schema.insert(keyword.to_owned(), value);
    }
}

fn describe_integer_parameter(name: &str, description: &str, range: RangeInclusive<i64>, default: i64) -> Value {
    let mut schema = describe_integer(range);
    schema["default"] = default.into();
    describe_parameter(name, description, &schema)
}

fn describe_integer(range: RangeInclusive<i64>) -> Value {
    json!({ "type": "integer", "format": "int64", "minimum": range.start(), "maximum": range.end() })
}

fn describe_parameter(name: &str, description: &str, schema: &Value) -> Value {
    json!({ "name": name, "in": "query", "description": description, "schema": schema })
}

fn describe_content(schema: &Schema) -> Value {
    json!({ "application/json": { "schema": schema } })
}

fn describe_response(description: &str, body: &Schema) -> Value {
    json!({ "description": description, "content": describe_content(body) })
}

fn describe_responses(reply: &Schema, errors: &[(&str, &str)], problem: &Schema) -> Value {
    let errors = errors.iter().map(|&(status, description)| (status, describe_response(description, problem)));
    [("200", describe_response("Done.", reply))].into_iter().chain(errors).collect()
}
