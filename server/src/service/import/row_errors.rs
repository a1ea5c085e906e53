//! Collects the errors in a file's rows, so that a user can correct them together.

use super::read::add_line_number;
use crate::Message;

const MAX_LISTED_ERRORS: usize = 20;

#[derive(Default)]
pub(super) struct RowErrors {
    listed: Vec<Message>,
    omitted_count: usize,
}

impl RowErrors {
    pub(super) fn add_error(&mut self, line_number: usize, message: &Message) {
        if self.listed.len() < MAX_LISTED_ERRORS {
            self.listed.push(add_line_number(line_number, message));
        } else {
            self.omitted_count += 1;
        }
    }

    /// An error with one line of text for each one that was added, if any was.
    pub(super) fn into_result(self) -> Result<(), Message> {
        let Self { mut listed, omitted_count } = self;
        if omitted_count > 0 {
            listed.push(Message::new(
                format!("另有 {omitted_count} 处错误未列出"),
                format!("further errors that are not listed: {omitted_count}"),
            ));
        }
        let (zh, en): (Vec<_>, Vec<_>) = listed.into_iter().map(|Message { zh, en }| (zh, en)).unzip();
        en.is_empty().ok_or_else(|| Message::new(zh.join("\n"), en.join("\n")))
    }
}
