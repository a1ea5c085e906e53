//! Unusual conditions, end to end: invalid input, wrong clocks, and stores that are moved, restored or corrupt.

mod backend_identity;
mod formats;
mod keys;
mod listings;
mod preclaims;
mod readings;
mod recovery;
mod restored_store;
mod review;
mod ring_capacity;
mod store_files;
mod store_path;
mod wait_reasons;
