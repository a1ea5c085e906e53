//! Keys and the commands for them. A key is never an argument, which other users could read in the process list.

use std::{
    env,
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use serde_json::json;
use stowline::{EncryptionKey, Options, Stowline};

use crate::{
    args::{Cli, Command},
    input,
    output::Printer,
};

pub(crate) const KEY_VARIABLE: &str = "STOWLINE_KEY";

/// The commands that open a store.
#[derive(Subcommand)]
pub(crate) enum EncryptionCommand {
    /// Encrypt an existing store with the key; no other process may have it open
    Encrypt,
    /// Replace the store's key with a new one
    RotateKey { new_key_file: PathBuf },
    /// Write the plaintext of one of the store's .encrypted files, such as a recovery copy, to a new file
    DecryptStoreFile { file: PathBuf, output: PathBuf },
}

/// The commands that need no store and no config.
#[derive(Subcommand)]
pub(crate) enum StandaloneCommand {
    /// Write a new random key to a new file
    GenerateKey { file: PathBuf },
    /// Write the plaintext of an encrypted rescue file to a new file
    DecryptRescueFile {
        file: PathBuf,
        output: PathBuf,
        /// The key that the file was exported with
        #[arg(long, value_name = "FILE", env = "STOWLINE_RESCUE_KEY_FILE")]
        rescue_key_file: PathBuf,
    },
}

#[derive(Args)]
pub(crate) struct RescueArgs {
    pub file: PathBuf,
    /// The key of the rescue file; an encrypted store exports only with one
    #[arg(long, value_name = "FILE", env = "STOWLINE_RESCUE_KEY_FILE")]
    rescue_key_file: Option<PathBuf>,
}

impl RescueArgs {
    pub(crate) fn read_rescue_key(&self) -> Result<Option<EncryptionKey>> {
        self.rescue_key_file.as_deref().map(read_key_file).transpose()
    }
}

impl EncryptionCommand {
    /// Opening the store has already encrypted it, or rotated its key.
    pub(crate) fn run(&self, stowline: &Stowline, store_directory: &Path, printer: &Printer<'_>) -> Result<()> {
        let sentence = match self {
            Self::Encrypt => "The store is encrypted.",
            Self::RotateKey { .. } => "The store now opens only with the new key.",
            Self::DecryptStoreFile { file, output } => return Ok(stowline.decrypt_store_file(file, output)?),
        };
        ensure!(Stowline::is_encrypted(store_directory)?, "cannot encrypt the store: it is read-only");
        Ok(printer.print_result(&json!({ "encrypted": true }), sentence)?)
    }
}

impl StandaloneCommand {
    pub(crate) fn run(&self) -> Result<()> {
        match self {
            Self::GenerateKey { file } => write_key_file(file, &EncryptionKey::generate()?)
                .with_context(|| format!("cannot write {}", file.display())),
            Self::DecryptRescueFile { file, output, rescue_key_file } => {
                Ok(Stowline::decrypt_rescue_file(file, output, &read_key_file(rescue_key_file)?)?)
            }
        }
    }
}

/// Adds the keys of `cli` to `options`. `is_plaintext_store` means that the store exists and is not encrypted.
pub(crate) fn add_keys(options: Options, cli: &Cli, is_plaintext_store: bool) -> Result<Options> {
    let key = match (&cli.key_file, env::var_os(KEY_VARIABLE)) {
        (Some(file), _) => read_key_file(file)?,
        (None, Some(text)) => text.to_string_lossy().parse().context(KEY_VARIABLE)?,
        (None, None) => {
            let needs_key = matches!(cli.command, Command::Encryption(_));
            ensure!(!needs_key, "this command needs the store's key: give --key-file, or set {KEY_VARIABLE}");
            return Ok(options);
        }
    };
    // A variable that was left set would otherwise lock an app out of its store.
    let may_encrypt = matches!(cli.command, Command::Encryption(EncryptionCommand::Encrypt));
    ensure!(may_encrypt || !is_plaintext_store, "the store is not encrypted: run `encrypt` first, or give no key");
    Ok(match &cli.command {
        Command::Encryption(EncryptionCommand::RotateKey { new_key_file }) => {
            options.encryption_key(read_key_file(new_key_file)?).previous_encryption_key(key)
        }
        _ => options.encryption_key(key),
    })
}

fn read_key_file(path: &Path) -> Result<EncryptionKey> {
    input::read_text(Some(path))?.parse().with_context(|| path.display().to_string())
}

/// The file and its name are synced, because a store that outlived its key would be lost.
fn write_key_file(path: &Path, key: &EncryptionKey) -> Result<()> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create_new(true).open(path)?;
    writeln!(file, "{}", key.to_hex())?;
    file.sync_all()?;
    if cfg!(unix)
        && let Some(directory) = std::path::absolute(path)?.parent()
    {
        File::open(directory)?.sync_all()?;
    }
    Ok(())
}
