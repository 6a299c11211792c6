//! `read_file`: one page of text, or an image.

use std::io::{self, BufRead, Read};

use bowline_core::{Image, ToolError, ToolOutput};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::blocking::Cancel;
use crate::folder::{Folder, cannot, decoded, read_up_to};
use crate::schema::terse;

const PAGE_LINES: u64 = 2_000;
const PAGE_BYTES: usize = 32 << 10;
/// What each model takes is checked when a request is encoded.
const IMAGE_BYTES: usize = 20_000_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = terse)]
pub(crate) struct ReadFile {
    pub path: String,
    /// First line, from 1.
    pub offset: Option<u64>,
    /// Number of lines.
    pub limit: Option<u64>,
    /// Only to continue a cut line.
    pub skip_bytes: Option<u64>,
}

pub(crate) fn read_file(folder: &Folder, call: ReadFile, cancel: &Cancel) -> Result<ToolOutput, ToolError> {
    Ok(read(folder, &call, cancel).map_err(|cause| cannot("read", &call.path, &cause))?)
}

fn read(folder: &Folder, call: &ReadFile, cancel: &Cancel) -> io::Result<ToolOutput> {
    let path = folder.resolve(&call.path)?;
    let mut reader = decoded(cancel.watch(folder.open_file(&path)?));
    let mut head = Vec::new();
    reader.by_ref().take(8 << 10).read_to_end(&mut head)?;
    if head.is_empty() {
        return Ok("[The file is empty.]".into());
    }
    if head.contains(&0) {
        return image(folder.open_file(&path)?);
    }
    let mut reader = head.chain(reader);
    let (line, skipped) = (call.offset.unwrap_or(1).max(1), call.skip_bytes.unwrap_or(0));
    skip_to_line(&mut reader, line)?;
    skip_within_line(&mut reader, skipped)?;
    let limit = call.limit.filter(|&limit| limit > 0).unwrap_or(PAGE_LINES).min(PAGE_LINES);
    Ok(page(reader, line, skipped, limit)?.into())
}

fn image(file: cap_std::fs::File) -> io::Result<ToolOutput> {
    let size = file.metadata()?.len();
    let binary = || {
        io::Error::other(format!(
            "it is a binary file of {size} bytes; only text, and PNG, JPEG, GIF and WebP images of up to {IMAGE_BYTES} \
             bytes, can be read"
        ))
    };
    if size > IMAGE_BYTES as u64 {
        return Err(binary());
    }
    let bytes = read_up_to(file, IMAGE_BYTES)?;
    let image = Image::from_bytes(&bytes).map_err(|_| binary())?;
    let (width, height) = image.dimensions();
    Ok(ToolOutput::from(format!("[{}, {width}x{height}]", image.format().media_type())).with_image(image))
}

fn skip_to_line(reader: &mut impl BufRead, wanted: u64) -> io::Result<()> {
    let (mut line, mut within_line) = (1, false);
    loop {
        let buffer = reader.fill_buf()?;
        if buffer.is_empty() {
            let lines = line - 1 + u64::from(within_line);
            return Err(io::Error::other(format!("offset {wanted} is past its end; the last line is {lines}")));
        }
        if line == wanted {
            return Ok(());
        }
        let ends = (memchr::memchr_iter(b'\n', buffer).count() as u64).min(wanted - line);
        line += ends;
        let passed = match line == wanted {
            true => memchr::memchr_iter(b'\n', buffer).nth(ends as usize - 1).map_or(buffer.len(), |end| end + 1),
            false => buffer.len(),
        };
        within_line = !buffer[..passed].ends_with(b"\n");
        reader.consume(passed);
    }
}

fn skip_within_line(reader: &mut impl BufRead, bytes: u64) -> io::Result<()> {
    let mut left = bytes;
    while left > 0 {
        let buffer = reader.fill_buf()?;
        let step = buffer.len().min(usize::try_from(left).unwrap_or(usize::MAX));
        if step == 0 || memchr::memchr(b'\n', &buffer[..step]).is_some() {
            return Err(io::Error::other(format!("the line is shorter than skip_bytes, {bytes}")));
        }
        reader.consume(step);
        left -= step as u64;
    }
    Ok(())
}

/// Up to `limit` whole lines, or a piece of one that fills the page, and how to get what follows.
fn page(reader: impl Read, first: u64, skipped: u64, limit: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    reader.take(PAGE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    let ends = memchr::memchr_iter(b'\n', &bytes[..bytes.len().min(PAGE_BYTES)]).take(limit as usize);
    let (lines, whole) = ends.fold((0, 0), |(lines, _), end| (lines + 1, end + 1));
    let (end, next) = if bytes.len() <= PAGE_BYTES && (lines < limit || whole == bytes.len()) {
        (bytes.len(), String::new())
    } else if lines > 0 {
        (whole, format!("[Lines {first}-{}. Continue with offset={}.]", first + lines - 1, first + lines))
    } else {
        let cut = character_start(&bytes, PAGE_BYTES);
        (cut, format!("\n[Line {first} is cut. Continue with offset={first}, skip_bytes={}.]", skipped + cut as u64))
    };
    let mut text = String::from_utf8_lossy(&bytes[..end]).replace("\r\n", "\n");
    if str::from_utf8(&bytes[..end]).is_err() {
        text.insert_str(0, "[Bytes that are not UTF-8 are shown as \u{fffd}.]\n");
    }
    Ok(text + &next)
}

/// The start of the UTF-8 character that holds the byte at `index`.
pub(crate) fn character_start(bytes: &[u8], index: usize) -> usize {
    let starts_character = |&at: &usize| bytes.get(at).is_none_or(|byte| byte & 0xc0 != 0x80);
    (index.saturating_sub(3)..=index).rev().find(starts_character).unwrap_or(index)
}
