//! How each type is stored in a column.

use std::borrow::Cow;

use rusqlite::types::ValueRef;
use stowline_protocol::DocNo;
use uuid::Uuid;

use crate::model::{
    ActKind, AttachmentId, AttachmentTiming, BackendEpoch, Declarations, Dependencies, DeviceTime, Failure,
    NumberOwnership, Principal, Priority, ReplyHeaders, RetentionTime, Seq, ServerTime, State, StoredFile,
    UploaderReport,
};

/// A value that is ready to be bound and checksummed.
pub(super) enum Encoded<'a> {
    Null,
    Integer(i64),
    Text(Cow<'a, str>),
    Blob(&'a [u8]),
    /// The ciphertext of a `Text`.
    Sealed(Vec<u8>),
}

impl Encoded<'_> {
    pub(super) fn as_value_ref(&self) -> ValueRef<'_> {
        match self {
            Self::Null => ValueRef::Null,
            Self::Integer(number) => ValueRef::Integer(*number),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::Blob(bytes) => ValueRef::Blob(bytes),
            Self::Sealed(bytes) => ValueRef::Blob(bytes),
        }
    }
}

/// A type that can be a column or a query's parameter.
pub(super) trait Encode {
    fn encode(&self) -> Encoded<'_>;
}

pub(super) trait Decode: Sized {
    /// Returns `None` if `value` is not one that [`Encode`] writes.
    fn decode(value: ValueRef<'_>) -> Option<Self>;
}

/// Implements both traits from a pair of closure-like expressions.
macro_rules! define_column {
    ($($type:ty),+: |$this:ident| $encode:expr, |$value:ident| $decode:expr) => {$(
        impl Encode for $type {
            fn encode(&self) -> Encoded<'_> {
                let $this = self;
                $encode
            }
        }

        impl Decode for $type {
            fn decode($value: ValueRef<'_>) -> Option<Self> {
                $decode
            }
        }
    )+};
}

define_column!(i64: |this| Encoded::Integer(*this), |value| value.as_i64().ok());
define_column!(i32, u32: |this| Encoded::Integer((*this).into()), |value| i64::decode(value)?.try_into().ok());
define_column!(u64: |this| Encoded::Integer(this.cast_signed()), |value| i64::decode(value)?.try_into().ok());
define_column!(bool: |this| Encoded::Integer((*this).into()), |value| Some(i64::decode(value)? != 0));
define_column!(
    Seq, AttachmentId, BackendEpoch, DeviceTime, ServerTime, RetentionTime:
    |this| Encoded::Integer(this.0),
    |value| i64::decode(value).map(Self)
);
define_column!(String: |this| this.as_str().encode(), |value| value.as_str().ok().map(str::to_owned));
define_column!(Vec<u8>: |this| Encoded::Blob(this), |value| value.as_blob().ok().map(<[u8]>::to_vec));
define_column!(DocNo: |this| this.as_str().encode(), |value| value.as_str().ok()?.parse().ok());
define_column!(Uuid: |this| Encoded::Text(this.to_string().into()), |value| value.as_str().ok()?.parse().ok());
define_column!(ActKind, AttachmentTiming, StoredFile, Failure, UploaderReport: |this| encode_json(this), |value| decode_json(value));
define_column!(
    Vec<String>, Declarations, Dependencies, ReplyHeaders:
    |this| if *this == Self::default() { Encoded::Null } else { encode_json(this) },
    |value| if value == ValueRef::Null { Some(Self::default()) } else { decode_json(value) }
);
define_column!(
    State:
    |this| this.as_str().encode(),
    |value| Self::ALL.into_iter().find(|state| value == ValueRef::from(state.as_str()))
);
define_column!(
    Priority:
    |this| Encoded::Integer((*this == Self::Normal).into()),
    |value| bool::decode(value).map(|is_normal| if is_normal { Self::Normal } else { Self::Replay })
);
// An operator's name is never empty, so the empty text can stand for the terminal in a primary key.
define_column!(
    Principal:
    |this| match this {
        Self::Terminal => "".encode(),
        Self::Operator(name) => name.encode(),
    },
    |value| String::decode(value).map(|name| Some(name).filter(|name| !name.is_empty()).into())
);
define_column!(
    NumberOwnership:
    |this| this.to_flag().map_or(Encoded::Null, |flag| Encoded::Integer(flag.into())),
    |value| Option::decode(value).map(Self::from_flag)
);

impl Encode for [u8] {
    fn encode(&self) -> Encoded<'_> {
        Encoded::Blob(self)
    }
}

impl Encode for str {
    fn encode(&self) -> Encoded<'_> {
        Encoded::Text(self.into())
    }
}

impl<T: Encode + ?Sized> Encode for &T {
    fn encode(&self) -> Encoded<'_> {
        (**self).encode()
    }
}

impl<T: Encode> Encode for Option<T> {
    fn encode(&self) -> Encoded<'_> {
        self.as_ref().map_or(Encoded::Null, T::encode)
    }
}

impl<T: Decode> Decode for Option<T> {
    fn decode(value: ValueRef<'_>) -> Option<Self> {
        if value == ValueRef::Null { Some(None) } else { T::decode(value).map(Some) }
    }
}

/// Serialization of these types cannot fail. If it did, NULL would be refused or read back as invalid.
fn encode_json(value: &impl serde::Serialize) -> Encoded<'static> {
    serde_json::to_string(value).map_or(Encoded::Null, |json| Encoded::Text(json.into()))
}

fn decode_json<T: serde::de::DeserializeOwned>(value: ValueRef<'_>) -> Option<T> {
    serde_json::from_str(value.as_str().ok()?).ok()
}
