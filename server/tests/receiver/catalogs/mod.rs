//! Catalogs, as terminals copy them and as operators maintain them.

mod administration;
mod built_in;
mod imports;
mod model;
mod protocol;
mod rule;
