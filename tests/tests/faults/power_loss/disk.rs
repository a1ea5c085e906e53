//! A file system model that replays the system calls of a real process and tracks which changes are synced.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use fastrand::Rng;

const SECTOR_BYTES: usize = 512;
const ATTACHMENTS_DIRECTORY: &str = "attachments";

/// The effect of a power loss on unsynced changes.
#[derive(Clone, Copy, Debug)]
pub enum PowerLoss {
    DropUnsynced,
    /// Each sector of each write is persisted independently. A lost write that extends the file leaves arbitrary bytes.
    TornWrites,
}

#[derive(Clone)]
enum Change {
    Write(usize, Vec<u8>),
    Resize(usize),
}

#[derive(Default)]
struct File {
    synced: Vec<u8>,
    unsynced: Vec<Change>,
    length: usize,
}

type DirectoryEntries = BTreeMap<String, usize>;

/// The model of a store's directory.
pub struct DiskModel {
    directory: PathBuf,
    files: Vec<File>,
    /// The directory entries as last synced, then after each later change. Changes are persisted in order.
    names: Vec<DirectoryEntries>,
}

impl DiskModel {
    /// The files that `directory` has now, if it exists, count as synced.
    pub fn new(directory: &Path) -> Self {
        let (mut files, mut names) = (Vec::new(), DirectoryEntries::new());
        let contents = directory.exists().then(|| stowline_tests::read_files(directory));
        for (path, content) in contents.into_iter().flatten().filter(|(path, _)| !path.ends_with("reserve")) {
            names.insert(path.strip_prefix(directory).unwrap().to_str().unwrap().to_owned(), files.len());
            files.push(File { length: content.len(), synced: content, unsynced: Vec::new() });
        }
        Self { directory: directory.to_owned(), files, names: vec![names] }
    }

    /// Applies one line of `strace -y -xx`. Returns true if it changed the model.
    pub fn apply(&mut self, line: &str) -> bool {
        let Some((call, arguments)) = line.split_once(' ').and_then(|(_, rest)| rest.trim_start().split_once('('))
        else {
            return false;
        };
        let strings: Vec<_> = arguments.split('"').skip(1).step_by(2).map(unescape).collect();
        let descriptor = arguments.split(['<', '>']).nth(1).map(unescape).unwrap_or_default();
        let last_number = || arguments.rsplit_once(") ").unwrap().0.rsplit(' ').next().unwrap().parse().unwrap();
        let is_directory = |path: &Path| path.starts_with(&self.directory) && path.is_dir();
        if call.ends_with("sync") && is_directory(Path::new(str::from_utf8(&descriptor).unwrap())) {
            self.names.drain(..self.names.len() - 1);
            return true;
        }
        let is_by_path =
            matches!(call, "openat" | "open" | "unlink" | "unlinkat" | "rename" | "renameat" | "renameat2");
        let Some(name) = self.get_tracked_name(if is_by_path { &strings[0] } else { &descriptor }) else {
            return false;
        };
        let mut names = self.names.last().unwrap().clone();
        let change = match (call, names.get(&name).copied()) {
            ("openat" | "open", None) => {
                names.insert(name, self.files.len());
                self.files.push(File::default());
                None
            }
            ("openat" | "open", Some(_)) | (_, None) => return false,
            ("unlink" | "unlinkat", _) => names.remove(&name).and(None),
            ("rename" | "renameat" | "renameat2", Some(file)) => {
                names.remove(&name);
                names.insert(self.get_tracked_name(&strings[1]).unwrap(), file).and(None)
            }
            ("pwrite64", Some(file)) => Some((file, Change::Write(last_number(), strings[0].clone()))),
            ("write", Some(file)) => Some((file, Change::Write(self.files[file].length, strings[0].clone()))),
            ("ftruncate", Some(file)) => Some((file, Change::Resize(last_number()))),
            ("fsync" | "fdatasync", Some(file)) => {
                let File { synced, unsynced, .. } = &mut self.files[file];
                unsynced.drain(..).for_each(|change| change.apply(synced));
                return true;
            }
            other => panic!("{other:?} is not modelled"),
        };
        match change {
            Some((file, change)) => self.files[file].change(change),
            None => self.names.push(names),
        }
        true
    }

    /// Writes into `directory` one possible state of the files after `power_loss`.
    pub fn write_crash_image(&self, power_loss: PowerLoss, directory: &Path, rng: &mut Rng) {
        fs::create_dir_all(directory.join(ATTACHMENTS_DIRECTORY)).unwrap();
        let has_torn_writes = matches!(power_loss, PowerLoss::TornWrites);
        for (name, &file) in &self.names[if has_torn_writes { rng.usize(..self.names.len()) } else { 0 }] {
            let (mut bytes, File { unsynced, .. }) = (self.files[file].synced.clone(), &self.files[file]);
            let persist_percent = rng.choice([50, 90, 99]).unwrap();
            for change in unsynced.iter().filter(|_| has_torn_writes).flat_map(Change::split_by_sector) {
                match change {
                    _ if rng.u8(..100) < persist_percent => change.apply(&mut bytes),
                    Change::Write(offset, lost) if offset >= bytes.len() => {
                        Change::Write(offset, vec![rng.u8(..); lost.len()]).apply(&mut bytes)
                    }
                    _ => {}
                }
            }
            fs::create_dir_all(directory.join(name).parent().unwrap()).unwrap();
            fs::write(directory.join(name), bytes).unwrap();
        }
    }

    /// The file name of `path`, if it has persistent content. Lock files, the WAL index and the reserve have none.
    fn get_tracked_name(&self, path: &[u8]) -> Option<String> {
        let name = Path::new(str::from_utf8(path).ok()?).strip_prefix(&self.directory).ok()?.to_str()?;
        let is_database = name.starts_with("stowline.db") && !name.ends_with("-shm");
        (is_database || name.contains('/') || name == "register" || name.starts_with("data-key"))
            .then(|| name.to_owned())
    }
}

impl File {
    fn change(&mut self, change: Change) {
        self.length = match &change {
            Change::Write(offset, bytes) => self.length.max(offset + bytes.len()),
            Change::Resize(length) => *length,
        };
        self.unsynced.push(change);
    }
}

impl Change {
    fn apply(self, file: &mut Vec<u8>) {
        match self {
            Self::Write(offset, bytes) => {
                file.resize(file.len().max(offset + bytes.len()), 0);
                file[offset..offset + bytes.len()].copy_from_slice(&bytes);
            }
            Self::Resize(length) => file.resize(length, 0),
        }
    }

    fn split_by_sector(&self) -> Vec<Self> {
        let Self::Write(offset, bytes) = self else { return vec![self.clone()] };
        let (first, rest) = bytes.split_at(bytes.len().min(SECTOR_BYTES - offset % SECTOR_BYTES));
        let later = rest.chunks(SECTOR_BYTES).zip((offset + first.len()..).step_by(SECTOR_BYTES));
        [(first, *offset)].into_iter().chain(later).map(|(bytes, offset)| Self::Write(offset, bytes.to_vec())).collect()
    }
}

pub fn unescape(text: &str) -> Vec<u8> {
    text.split("\\x").skip(1).map(|hex| u8::from_str_radix(&hex[..2], 16).unwrap()).collect()
}
