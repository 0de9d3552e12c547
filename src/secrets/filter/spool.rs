//! The nameless file that a command writes one of its streams to. A pipe would not do: Node makes it non-blocking for
//! all that share it, and drops what is unwritten when it exits.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;

use crate::secrets::hider::Hider;
use crate::secrets::stream::Stream;

pub const READ_BYTES: usize = 256 << 10;
/// This many of the bytes that were read last are compared again, to tell whether the file was started anew.
const TAIL_BYTES: usize = 64;
/// The disk gets its room back in steps of this size.
const FREED_BYTES: u64 = 1 << 20;
/// A command that outruns the filter for good would fill the disk.
const MAX_BACKLOG_BYTES: u64 = 1 << 30;

pub struct Spool {
    file: File,
    read_to: u64,
    freed_to: u64,
    tail: Vec<u8>,
    stream: Stream,
    /// The output is `None` once its reader has gone.
    output: Option<File>,
}

impl Spool {
    /// `writer` is what the command has opened. The lock on it lasts until the last process has closed it.
    pub fn follow(path: &Path, writer: &File, output: File) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(path)?;
        std::fs::remove_file(path)?;
        // On Windows, a lock would keep the command from writing.
        if cfg!(unix) {
            writer.lock_shared()?;
        }
        Ok(Self {
            file,
            read_to: 0,
            freed_to: 0,
            tail: Vec::new(),
            stream: Stream::default(),
            output: Some(output),
        })
    }

    #[cfg(unix)]
    pub fn has_writer(&self) -> bool {
        self.file.try_lock().is_err()
    }

    #[cfg(unix)]
    pub fn has_reader(&self) -> bool {
        self.output.is_some()
    }

    pub fn unread_bytes(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len().saturating_sub(self.read_to))
    }

    /// Gives the number of new bytes.
    pub fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = self.read_to - self.tail.len() as u64;
        self.file.seek(SeekFrom::Start(start))?;
        let length = self.file.read(buffer)?;
        let Some(new) = buffer[..length].strip_prefix(self.tail.as_slice()) else {
            self.start_anew();
            return self.read(buffer);
        };
        self.stream.push(new);
        self.read_to += new.len() as u64;
        self.tail = buffer[length.saturating_sub(TAIL_BYTES)..length].to_vec();
        let count = new.len();
        if self.read_to > self.freed_to + 2 * FREED_BYTES {
            self.skip_backlog()?;
            self.freed_to = (self.read_to / FREED_BYTES - 1) * FREED_BYTES;
            free(&self.file, self.freed_to);
        }
        Ok(count)
    }

    /// `> /dev/stdout` empties this file. Without the filter, it would have emptied the client's own.
    fn start_anew(&mut self) {
        (self.read_to, self.freed_to, self.tail) = Default::default();
        let is_emptied =
            |output: &mut File| output.set_len(0).and_then(|()| output.rewind()).is_ok();
        if self.output.as_mut().is_some_and(is_emptied) {
            self.stream = Stream::default();
        }
    }

    fn skip_backlog(&mut self) -> io::Result<()> {
        let unread = self.unread_bytes()?;
        if unread > MAX_BACKLOG_BYTES {
            let notice = "\nhookgate: over 1 GiB of output is left out here, because it came faster than it could be searched for secrets. Send it to a file.\n";
            self.stream.push(notice.as_bytes());
            (self.read_to, self.tail) = (self.read_to + unread, Vec::new());
        }
        Ok(())
    }

    pub fn pass_on(&mut self, hider: &Hider, is_end: bool, buffer: &mut Vec<u8>) {
        buffer.clear();
        self.stream.release(hider, is_end, buffer);
        self.output
            .take_if(|output| write_all(output, buffer).is_err());
    }
}

/// The client's socket may be non-blocking.
fn write_all(mut output: &File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match output.write(bytes) {
            Ok(length) => bytes = &bytes[length..],
            Err(error)
                if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) =>
            {
                #[cfg(unix)]
                {
                    use rustix::event::{PollFd, PollFlags, poll};
                    let _ = poll(&mut [PollFd::new(output, PollFlags::OUT)], None);
                }
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Gives the file's start back to the disk. Where that fails, it takes as much room as the client's own file.
#[cfg(target_os = "linux")]
fn free(file: &File, length: u64) {
    use rustix::fs::{FallocateFlags, fallocate};
    let _ = fallocate(
        file,
        FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE,
        0,
        length,
    );
}

#[cfg(target_os = "macos")]
#[allow(unsafe_code, reason = "only libc punches a hole on macOS")]
fn free(file: &File, length: u64) {
    let hole = libc::fpunchhole_t {
        fp_flags: 0,
        reserved: 0,
        fp_offset: 0,
        fp_length: length.cast_signed(),
    };
    // SAFETY: the descriptor is open, and the argument is of the type that this request reads.
    unsafe {
        libc::fcntl(
            std::os::fd::AsRawFd::as_raw_fd(file),
            libc::F_PUNCHHOLE,
            &hole,
        )
    };
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn free(_: &File, _: u64) {}
