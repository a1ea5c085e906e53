//! The PPMd encoding is lossless and stable, and rejects every body that it cannot decode exactly.

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use stowline_protocol::{
    limits,
    ppmd::{self, DecodeError, DictionaryRecord},
};

const JSON: &[u8] = br#"{"records":[{"docNo":"WH0007270104324003","payload":"{\"sku\":\"A-3\"}"}]}"#;

fn create_records(payload: &str) -> Vec<DictionaryRecord> {
    let create_record = |seq| DictionaryRecord {
        doc_no: format!("WH000727010432400{seq}"),
        install_id: "0b9f6c1e-5d0a-4c57-9d43-2a7e8f1b6c30".into(),
        seq,
        created_at: 1_799_024_400_000,
        kind: "note".into(),
        key: (seq == 1).then(|| "k".into()),
        operator: (seq == 2).then(|| "李".into()),
        payload: payload.into(),
    };
    vec![create_record(1), create_record(2)]
}

fn format_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn decode_request_reverses_encode_request(json in prop::collection::vec(any::<u8>(), 0..2000), payload in ".{0,300}") {
        let records = create_records(&payload);
        let body = ppmd::encode_request(&json, &records).unwrap();
        prop_assert_eq!(ppmd::parse_dictionary_seqs(&body), Ok(1..3));
        prop_assert_eq!(ppmd::decode_request(&body, &records), Ok(json));
    }

    #[test]
    fn decode_reply_rejects_random_stream(length in 1..5000_u32, stream in prop::collection::vec(any::<u8>(), 0..2000)) {
        let body = [&length.to_be_bytes()[..], &stream].concat();
        prop_assert_eq!(ppmd::decode_reply(&body), Err(DecodeError::Corrupt));
    }
}

/// Terminals and receivers of different versions must agree on every byte, also after an update of the library.
#[test]
fn encode_produces_the_released_format() {
    let request = ppmd::encode_request(JSON, &create_records("{\"sku\":\n\"冻\"}")).unwrap();
    assert_eq!(
        [format_hex(&request), format_hex(&ppmd::encode_reply(JSON).unwrap())],
        [
            "00000001020000004ab327376f9ce532eeaac933f5b3e4ece3bd5233f300",
            "0000004ab327376fb5885798bbbe86b53b1f150d71b9d3b5cda1765efe78df6b8aaca776d46d1403bdfd4af1ccff4c9593aba3d51a0500"
        ]
    );
}

#[test]
fn decode_request_never_returns_other_json_for_corrupt_body_or_other_dictionary() {
    let records = create_records("{}");
    let body = ppmd::encode_request(JSON, &records).unwrap();
    assert_eq!(ppmd::decode_request(&body, &create_records("[]")), Err(DecodeError::Corrupt));
    for index in 0..body.len() {
        let mut corrupt_body = body.clone();
        corrupt_body[index] ^= 0x10;
        assert!(ppmd::decode_request(&corrupt_body, &records).ok().is_none_or(|json| json == JSON), "{index}");
        assert_eq!(ppmd::decode_request(&body[..index], &records), Err(DecodeError::Corrupt), "{index}");
    }
}

#[test]
fn encode_reply_declines_oversized_or_poorly_compressible_json() {
    let largest_json = vec![b' '; limits::PPMD_BYTES];
    assert_eq!(ppmd::decode_reply(&ppmd::encode_reply(&largest_json).unwrap()), Ok(largest_json));
    assert_eq!(ppmd::encode_reply(&vec![b' '; limits::PPMD_BYTES + 1]), None);

    let random_text: String = (0..4000).map(|_| uuid::Uuid::new_v4().simple().to_string()).collect();
    assert_eq!(ppmd::encode_reply(random_text.as_bytes()), None);
}
