//! What a marked read prints: the bytes that it read, as spaced hex between two marks.

pub const OPENING: &str = "READ[";
pub const CLOSING: &str = "]END";

pub fn encode(text: &str) -> String {
    text.bytes().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ")
}

/// What was read. Nothing unless both marks arrived with only hex between them, as no echo of the command has.
pub fn decode(answer: &str) -> Option<String> {
    answer.split(OPENING).skip(1).find_map(|rest| {
        // An answer that is JSON spells its line breaks.
        let digits: String =
            rest.split_once(CLOSING)?.0.replace("\\n", " ").replace("\\r", " ").split_whitespace().collect();
        Some(String::from_utf8_lossy(&hex::decode(digits).ok()?).into_owned())
    })
}

/// Whether the answer holds the text, plain or as a marked read prints it.
pub fn shows(answer: &str, text: &str) -> bool {
    answer.contains(text) || answer.contains(&encode(text)) || decode(answer).is_some_and(|read| read.contains(text))
}
