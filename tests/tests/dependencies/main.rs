//! Attachments and references, end to end.

mod attachment_input;
mod attachment_peers;
mod backend_changes;
mod batch_attachments;
mod references;
mod rest_attachments;

use std::{fs, path::PathBuf};

use serde_json::{Value, json};
use stowline::{Attachment, DocNo, Document, Signoff, State, Stowline};
use stowline_tests::*;

const PNG_SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";

/// A directory of files to attach.
struct Files(tempfile::TempDir);

impl Files {
    fn new() -> Self {
        Self(create_tmpfs_directory())
    }

    /// An attachment of `size` random bytes that start like a PNG image.
    fn create(&self, name: &str, size: usize) -> Attachment {
        let mut rng = fastrand::Rng::with_seed(size as u64);
        let bytes: Vec<_> =
            PNG_SIGNATURE.iter().copied().chain(std::iter::repeat_with(|| rng.u8(..))).take(size).collect();
        fs::write(self.get_path(size), bytes).unwrap();
        Attachment::new(name, self.get_path(size))
    }

    fn read(&self, size: usize) -> Vec<u8> {
        fs::read(self.get_path(size)).unwrap()
    }

    fn get_path(&self, size: usize) -> PathBuf {
        self.0.path().join(format!("照片 {size}"))
    }
}

fn build_rest_config(backend: Value) -> Value {
    let routes = json!({ "order": "/orders", "line": "/orders/{orderId}/lines", "note": "/notes" });
    json!({ "backend": merge_json(json!({ "protocol": "rest", "idempotent": true, "reply": "ruoyi", "routes": routes }), &backend) })
}

/// Responds to probes as a backend does to an unknown path.
fn run_rest(terminal: &mut VirtualTerminal, seconds: u64, mut handler: impl FnMut(&Request) -> Reply) {
    terminal.run_with(seconds, |request, _| {
        if request.path() == "/stowline-probe" { status_reply(404, "") } else { handler(request) }
    });
}

fn build_signoff() -> Signoff {
    Signoff::new("lead", "checked").not_on_server()
}

fn get_document(stowline: &Stowline, doc_no: &DocNo) -> Document {
    stowline.document(doc_no).unwrap().unwrap()
}

fn get_attachment_states(stowline: &Stowline, doc_no: &DocNo) -> Vec<State> {
    get_document(stowline, doc_no).attachments.iter().map(|attachment| attachment.state).collect()
}

fn count_stored_files(store: PathBuf) -> usize {
    fs::read_dir(store.join("attachments")).map_or(0, Iterator::count)
}
