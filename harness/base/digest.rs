//! SHA-256 digests, in lower-case hex.

use sha2::{Digest, Sha256};
use std::io::{self, Read};
use std::path::Path;

pub fn of_bytes(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub fn of_reader(mut reader: impl Read) -> io::Result<String> {
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    loop {
        match reader.read(&mut buffer)? {
            0 => return Ok(hex::encode(hasher.finalize())),
            count => hasher.update(&buffer[..count]),
        }
    }
}

pub fn of_file(path: &Path) -> io::Result<String> {
    of_reader(std::fs::File::open(path)?)
}

/// `sp` and twelve hex digits, which follow from the seed.
pub fn word(seed: &str) -> String {
    format!("sp{}", &of_bytes(seed)[..12])
}

/// Each such word in the text.
pub fn words_in(text: &str) -> Vec<String> {
    let is_word = |word: &&str| word.bytes().skip(2).all(|byte| byte.is_ascii_hexdigit());
    text.match_indices("sp")
        .filter_map(|(start, _)| text.get(start..start + 14))
        .filter(is_word)
        .map(str::to_owned)
        .collect()
}

pub fn random_word() -> String {
    word(&getrandom::u64().expect("the kernel gives random numbers").to_string())
}
