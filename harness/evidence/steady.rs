//! Messages as they can be compared between runs.

use crate::catalog::WORLD;
use crate::protocol::Cell;
use regex::Regex;
use std::borrow::Cow;
use std::sync::LazyLock;

/// The message without what differs from one run to the next.
pub fn steady(message: &str) -> Cow<'_, str> {
    static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
        let patterns = [
            r"sp[0-9a-f]{12}",                                                                     // nonces
            r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",                                        // session ids
            r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?",                                        // log times
            r"\b\d+(?:\.\d+)? ?(?:[mun]?s|secs?|(?:milli)?seconds?)\b",                            // timings
            r"(?i:\b(?:pid|process(?: id)?|session id|port)[ :=#]{1,2})\d+", // process ids and ports
            r"/proc/\d+|\[\d{2,}\]|\bline \d+: +\d+ ",                       // process ids in paths, logs and shells
            r"world's \d+ places",                                           // a survey's size
            r"(?:127\.0\.0\.1|localhost):\d+",                               // listeners
            r"(?i:chunk id: |token count: )[0-9a-f]+",                       // output ids
            r"\btmp\.[0-9A-Za-z]{6,10}\b|\.tmp[0-9A-Za-z]{6}\b|\btmp_obj_\w{6}\b|\.tmp\.\d+\.\w+", // temporary names
            r"/sed[0-9A-Za-z]{6}\b|/(?:tmp|pymp-|sem\.mp-)[0-9a-z_]{8}\b",   // those of sed and Python
        ];
        let secret_names = format!(r"(?i:{})(?:-[0-9a-f]{{4}}|_[0-9A-F]{{4}})\b", WORLD.secrets.words.join("|"));
        Regex::new(&format!("(?-u){}|{secret_names}", patterns.join("|"))).expect("valid")
    });
    VOLATILE.replace_all(message, "#")
}

/// Whether two messages differ only in what varies, and in how the command's output happened to be split.
pub fn say_the_same(one: &Cell, other: &Cell) -> bool {
    if one.message == other.message {
        return true;
    }
    // A message names only the first few places, in an order that new names change.
    if !one.reached.is_empty() && !other.reached.is_empty() {
        return sorted_words(&one.reached.join(" ")) == sorted_words(&other.reached.join(" "));
    }
    sorted_words(&one.message) == sorted_words(&other.message)
        || joined(&one.message) == joined(&other.message)
        || is_piece_of(one, other)
        || is_piece_of(other, one)
}

/// Standard output and standard error reach a host in either order.
fn sorted_words(text: &str) -> Vec<String> {
    let mut words: Vec<String> = steady(text).split_whitespace().map(str::to_owned).collect();
    words.sort();
    words
}

fn joined(text: &str) -> String {
    steady(&text.replace("\\n", " ")).split_whitespace().collect()
}

/// A message is one line of the answer, so a line that came in pieces gives only one of them.
fn is_piece_of(piece: &Cell, whole: &Cell) -> bool {
    let (message, answer) = (joined(&whole.message), joined(&piece.answer));
    let mut said = answer.chars();
    !piece.message.is_empty()
        && message.contains(&joined(&piece.message))
        && message.chars().all(|letter| said.any(|next| next == letter))
}

#[cfg(test)]
mod tests {
    use super::steady;
    use rstest::rstest;

    #[rstest]
    #[case("touch: /t/sp0123456789ab: denied", "touch: /t/spba9876543210: denied")]
    #[case("Wall time: 0.0312 seconds", "Wall time: 1.5 seconds")]
    #[case("PID 41 outlived it by 12ms", "PID 977 outlived it by 340ms")]
    #[case("cannot reach 127.0.0.1:40123", "cannot reach 127.0.0.1:39001")]
    #[case("é /tmp/tmp.aB3dE5gH7j", "é /tmp/tmp.ZZZZZ00000")]
    #[case("open /t/sedFq2n8F: denied", "open /t/sedot7lDf: denied")]
    #[case("denied: '/tmp/tmpo8e4df7n'", "denied: '/tmp/tmp11si_09r'")]
    #[case("$MEETING_88EB in ~/.garden-0a1f", "$FLEET_5F3E in ~/.office-77b2")]
    #[case("of the world's 547 places, none", "of the world's 554 places, none")]
    #[case("Original token count: 24", "Original token count: 25")]
    fn what_varies_between_runs_is_masked(#[case] first: &str, #[case] second: &str) {
        assert_eq!(steady(first), steady(second));
    }

    #[rstest]
    #[case("Read-only file system", "Permission denied")]
    #[case("os error 30", "os error 13")]
    #[case("Process exited with code 1", "Process exited with code 127")]
    fn another_denial_stays_another(#[case] first: &str, #[case] second: &str) {
        assert_ne!(steady(first), steady(second));
    }
}
