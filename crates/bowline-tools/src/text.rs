//! Changes to a file's bytes that keep its line endings and byte-order mark. Nothing here does I/O.

use std::io;
use std::time::{Duration, Instant};

use memchr::memmem;
use similar::{Algorithm, capture_diff_slices_deadline};

use crate::folder::too_large;

/// The largest file that is changed, before and after.
pub(crate) const LARGEST_FILE: usize = 64 << 20;
/// After this long, a comparison of two texts settles for a coarser answer.
pub(crate) const DIFF_TIME: Duration = Duration::from_secs(1);
const BOM: &str = "\u{feff}";

/// `content` in the style of the file `old`, which it replaces.
pub(crate) fn rewritten(old: &[u8], content: &str) -> io::Result<Vec<u8>> {
    if old.contains(&0) || str::from_utf8(old).is_err() {
        return Err(io::Error::other("it is not UTF-8 text, and its encoding would be lost"));
    }
    let bom = if old.starts_with(BOM.as_bytes()) && !content.starts_with(BOM) { BOM } else { "" };
    let new = [bom, content].concat().into_bytes();
    Ok(match old.contains(&b'\n') {
        true => with_endings_of(old, &to_lf(&new), uses_crlf(old), Instant::now() + DIFF_TIME),
        false => new,
    })
}

/// `file` with `old` replaced by `new`, and the number of places. CRLF and LF match each other.
pub(crate) fn edited(file: &[u8], old: &str, new: &str, all: bool) -> io::Result<(Vec<u8>, usize)> {
    if file.contains(&0) {
        return Err(io::Error::other("it is binary or UTF-16, not UTF-8 text"));
    }
    if !new.is_ascii() && str::from_utf8(file).is_err() {
        return Err(io::Error::other("it is not UTF-8, so only ASCII text can be put into it"));
    }
    let (plain, old, new) = (to_lf(file), to_lf(old.as_bytes()), to_lf(new.as_bytes()));
    check_match(&plain, &old, &new, all)?;

    let (crlf, deadline) = (uses_crlf(file), Instant::now() + DIFF_TIME);
    let within_line = Change::of(&old, &new);
    // With the line's own ending as context, a line that is added or removed after it does not take that ending.
    let with_ending = Change::of(&[&old[..], b"\n"].concat(), &[&new[..], b"\n"].concat());

    let (mut result, mut places) = (Vec::with_capacity(file.len()), 0);
    let (mut rest, mut position) = (file, 0);
    for start in memmem::find_iter(&plain, &old) {
        let following = &plain[start + old.len()..];
        let change =
            if following.starts_with(b"\n") && !following.starts_with(&old) { &with_ending } else { &within_line };
        result.extend(take_plain(&mut rest, start + change.kept - position));
        let removed = take_plain(&mut rest, change.removed);
        result.extend(with_endings_of(removed, &change.inserted, crlf, deadline));
        position = start + change.kept + change.removed;
        places += 1;
        if result.len() > LARGEST_FILE {
            return Err(too_large(LARGEST_FILE));
        }
    }
    result.extend(rest);
    Ok((result, places))
}

/// Where two texts differ. What they share is only context, and keeps its bytes in a file of mixed endings.
struct Change {
    kept: usize,
    removed: usize,
    inserted: Vec<u8>,
}

impl Change {
    fn of(old: &[u8], new: &[u8]) -> Self {
        let kept = shared(old.iter(), new.iter());
        let after = shared(old[kept..].iter().rev(), new[kept..].iter().rev());
        Self { kept, removed: old.len() - kept - after, inserted: new[kept..new.len() - after].to_vec() }
    }
}

fn check_match(plain: &[u8], old: &[u8], new: &[u8], all: bool) -> io::Result<()> {
    let refuse = |why: &str| Err(io::Error::other(why));
    if old.is_empty() {
        return refuse("old_text is empty; to write a whole file, use write_file");
    }
    if old == new {
        return refuse("old_text and new_text are the same");
    }
    let Some(first) = memmem::find(plain, old) else {
        return refuse("old_text is not in the file; read the file and copy the text exactly, with its spaces");
    };
    // From the next byte on, since matches that overlap are as ambiguous as any.
    match memmem::find(&plain[first + 1..], old) {
        Some(second) if !all => {
            let line = |at: usize| memchr::memchr_iter(b'\n', &plain[..at]).count() + 1;
            refuse(&format!(
                "old_text matches more than once, first at lines {} and {}; add the lines around it, or set replace_all",
                line(first),
                line(first + 1 + second)
            ))
        }
        _ => Ok(()),
    }
}

fn shared<'a>(one: impl Iterator<Item = &'a u8>, other: impl Iterator<Item = &'a u8>) -> usize {
    one.zip(other).take_while(|(one, other)| one == other).count()
}

/// Splits off the start of `rest` that [`to_lf`] turns into `count` bytes.
fn take_plain<'a>(rest: &mut &'a [u8], count: usize) -> &'a [u8] {
    let end = (0..count).fold(0, |at, _| at + 1 + usize::from(rest[at..].starts_with(b"\r\n")));
    let (taken, left) = rest.split_at(end);
    *rest = left;
    taken
}

fn to_lf(bytes: &[u8]) -> Vec<u8> {
    (0..bytes.len()).filter(|&at| !bytes[at..].starts_with(b"\r\n")).map(|at| bytes[at]).collect()
}

/// `plain`, in which a line that stays or replaces one of `old` ends as that does, and any other as `crlf` says.
fn with_endings_of(old: &[u8], plain: &[u8], crlf: bool, deadline: Instant) -> Vec<u8> {
    let old_endings: Vec<bool> = memchr::memchr_iter(b'\n', old).map(|at| old[..at].ends_with(b"\r")).collect();
    let mut endings = vec![crlf; lines(plain).count()];
    if old_endings.contains(&!crlf) {
        let old = to_lf(old);
        let (old, new): (Vec<_>, Vec<_>) = (lines(&old).collect(), lines(plain).collect());
        for step in capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline)) {
            for (from, to) in step.old_range().zip(step.new_range()) {
                endings[to] = old_endings.get(from).copied().unwrap_or(crlf);
            }
        }
    }
    let mut bytes = Vec::with_capacity(plain.len());
    for (line, crlf) in plain.split_inclusive(|byte| *byte == b'\n').zip(endings) {
        match line.strip_suffix(b"\n") {
            Some(text) if crlf => bytes.extend(text.iter().chain(b"\r\n")),
            _ => bytes.extend(line),
        }
    }
    bytes
}

fn lines(plain: &[u8]) -> impl Iterator<Item = &[u8]> {
    plain.split(|byte| *byte == b'\n')
}

/// Whether most lines end in CRLF.
fn uses_crlf(bytes: &[u8]) -> bool {
    memmem::find_iter(bytes, b"\r\n").count() * 2 > memchr::memchr_iter(b'\n', bytes).count()
}
