//! A station's side of a stream called `gas`, by hand.

use std::ops::RangeInclusive;

use stowline_protocol::{Block, READINGS_PATH, Reading, Readings, ReadingsReply, SeqRange};
use stowline_server::{ReadingsFilter, StreamEntry};

use super::{START, Site, Terminal};

/// One a second, of `ch4` under odd sequences and `co` under even ones.
pub(crate) fn create_reading(seq: i64) -> Reading {
    let point = if seq % 2 == 1 { "ch4" } else { "co" };
    Reading { ts: START + seq * 1000, point: point.into(), value: (seq % 100) as f64 / 100.0, quality: 0 }
}

pub(crate) fn create_block(seqs: RangeInclusive<i64>) -> Block {
    Block::pack(*seqs.start(), &Vec::from_iter(seqs.map(create_reading)))
}

impl Terminal {
    pub(crate) fn create_readings_request(&self, last_seq: i64, blocks: &[Block], gaps: &[(i64, i64)]) -> Readings {
        Readings {
            terminal_id: self.sender.terminal_id.clone(),
            install_id: self.sender.install_id,
            stream: "gas".into(),
            last_seq,
            blocks: blocks.to_vec(),
            gaps: gaps.iter().map(|&(from, to)| SeqRange { from, to }).collect(),
            ring: None,
        }
    }

    pub(crate) async fn send_readings(
        &self,
        site: &Site,
        last_seq: i64,
        blocks: &[Block],
        gaps: &[(i64, i64)],
    ) -> ReadingsReply {
        site.call(self.post_json(READINGS_PATH, &self.create_readings_request(last_seq, blocks, gaps))).await.json()
    }

    pub(crate) async fn read_stream(&self, site: &Site, filter: &ReadingsFilter) -> Vec<StreamEntry> {
        site.receiver.readings(&self.sender.terminal_id, "gas", filter).await.unwrap()
    }
}

/// As in `lost:1-2 3 3! pending:4-9`, where `!` marks a conflict.
pub(crate) fn format_outline(entries: &[StreamEntry]) -> String {
    let words = entries.iter().map(|entry| match entry {
        StreamEntry::Reading(reading) => format!("{}{}", reading.seq, if reading.conflict { "!" } else { "" }),
        StreamEntry::Gap(hole) => {
            format!("{}:{}-{}", if hole.pending { "pending" } else { "lost" }, hole.gap.from, hole.gap.to)
        }
    });
    Vec::from_iter(words).join(" ")
}
