//! The `position` of a catalog page, which is all that the receiver knows of a terminal's copy.

use std::fmt;

use crate::domain::secret;

pub(crate) struct CatalogPosition {
    /// Differs after a change of grant, and on another receiver.
    pub(crate) grant_id: String,
    /// The catalog's version when the page was read. A restored database lacks it, whatever its change numbers.
    pub(crate) version_digest: String,
    /// The copy has every change up to this one, unless a later change superseded it.
    pub(crate) change_number: i64,
    /// The last change before the full copy began. The copy has no row that was deleted by then.
    pub(crate) start_change_number: i64,
}

impl CatalogPosition {
    /// `None` if a receiver did not issue `text`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let [grant_id, version_digest, change_number, start_change_number] =
            Vec::from_iter(text.splitn(4, '.')).try_into().ok()?;
        Some(Self {
            grant_id: grant_id.to_owned(),
            version_digest: secret::is_well_formed(version_digest).then(|| version_digest.to_owned())?,
            change_number: change_number.parse().ok()?,
            start_change_number: start_change_number.parse().ok()?,
        })
    }
}

impl fmt::Display for CatalogPosition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { grant_id, version_digest, change_number, start_change_number } = self;
        write!(formatter, "{grant_id}.{version_digest}.{change_number}.{start_change_number}")
    }
}
