//! Reply rules for common frameworks.

use serde::Deserialize;

use super::{
    AttachmentEndpoint,
    catalog::PagingPreset,
    reply::{Code, Meaning, ReplyRule},
};

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(super) enum Preset {
    Ruoyi,
    Yudao,
    Jeecg,
    Kingdee,
    /// The HTTP status is the verdict.
    HttpStatus,
}

impl Preset {
    pub(super) fn build_rule(self) -> ReplyRule {
        use Meaning::{Ambiguous, Auth, Forbidden, Retry, Wait};
        let pointer = |text: &str| Some(text.to_owned());
        let to_code = |number: u32| Code(number.to_string());
        let to_codes =
            |list: &[(u32, Meaning)]| list.iter().map(|&(number, meaning)| (to_code(number), meaning)).collect();
        let spring = ReplyRule {
            code_at: pointer("/code"),
            message_at: pointer("/msg"),
            result_at: pointer("/data"),
            ..ReplyRule::default()
        };
        match self {
            // Classic RuoYi succeeds with 0, and RuoYi-Vue with 200. RuoYi-Vue-Plus is busy with 503.
            Self::Ruoyi => ReplyRule {
                ok: vec![to_code(0), to_code(200)],
                codes: to_codes(&[(401, Auth), (403, Forbidden), (500, Ambiguous), (503, Wait)]),
                attachments: AttachmentEndpoint::from_preset("/common/upload", "/url"),
                paging: Some(PagingPreset { query: "pageNum={page}&pageSize={size}", rows_at: "/rows" }),
                ..spring
            },
            // 900 is a repeat guard that lasts one second, and proves nothing about the first request.
            Self::Yudao => ReplyRule {
                ok: vec![to_code(0)],
                codes: to_codes(&[(401, Auth), (403, Forbidden), (423, Wait), (429, Wait), (900, Wait), (500, Retry)]),
                attachments: AttachmentEndpoint::from_preset("/infra/file/upload", "/data"),
                paging: Some(PagingPreset { query: "pageNo={page}&pageSize={size}", rows_at: "/data/list" }),
                ..spring
            },
            Self::Jeecg => ReplyRule {
                success_at: pointer("/success"),
                message_at: pointer("/message"),
                result_at: pointer("/result"),
                codes: to_codes(&[(401, Auth), (510, Forbidden), (500, Ambiguous)]),
                attachments: AttachmentEndpoint::from_preset("/sys/common/upload", "/message"),
                paging: Some(PagingPreset { query: "pageNo={page}&pageSize={size}", rows_at: "/result/records" }),
                token_header: Some("x-access-token".to_owned()),
                ..spring
            },
            Self::Kingdee => ReplyRule {
                success_at: pointer("/Result/ResponseStatus/IsSuccess"),
                code_at: pointer("/Result/ResponseStatus/MsgCode"),
                message_at: pointer("/Result/ResponseStatus/Errors/0/Message"),
                result_at: pointer("/Result/Id"),
                codes: to_codes(&[(1, Auth)]),
                ..ReplyRule::default()
            },
            Self::HttpStatus => ReplyRule::default(),
        }
    }
}
