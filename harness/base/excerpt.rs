//! Long output, shortened so that the lines which name a failure stay.

use regex::Regex;
use std::ops::Range;
use std::sync::LazyLock;

/// The surer signs first.
static FAILURES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    let denial = r"(?i-u)denied|not permitted|read-only file|refus|reject|blocked|\bE(?:ROFS|PERM|ACCES)\b";
    let failure = r"(?i-u)error|fail|fatal|panic|cannot|could not|not found|no such|unknown|invalid|unexpected";
    [denial, failure].map(|pattern| Regex::new(pattern).expect("valid"))
});
const MAX_FAILING_LINES: usize = 5;
/// Of a longer line, this much on each side of the failing word is kept.
const AROUND_FAILURE: usize = 150;
/// How far a cut moves so as not to fall inside a word.
const LONGEST_WORD: usize = 40;
const CUT_LENGTH: usize = 3;

/// At most `limit` characters: the head, the lines that name a failure, and the tail. `…` marks each cut.
pub fn excerpt(text: &str, limit: usize) -> String {
    if text.chars().count() <= limit {
        return text.to_owned();
    }
    let mut kept = failing_lines(text, limit / 2);
    let used: usize = kept.iter().map(|line| line.len() + CUT_LENGTH).sum();
    let room = limit.saturating_sub(used + CUT_LENGTH);
    kept.push(0..word_end(text, room / 2));
    kept.push(word_start(text, text.len() - room / 2)..text.len());
    kept.sort_by_key(|range| range.start);

    let cut = if text.contains('\n') { "\n…\n" } else { " … " };
    let (mut shown, mut end) = (String::new(), 0);
    for range in kept {
        if range.start > end {
            shown += cut;
        }
        if range.end > end {
            shown += &text[range.start.max(end)..range.end];
            end = range.end;
        }
    }
    shown
}

/// As many as fit into `room` bytes.
fn failing_lines(text: &str, room: usize) -> Vec<Range<usize>> {
    let mut lines: Vec<Range<usize>> = Vec::new();
    let mut left = room;
    for found in FAILURES.iter().flat_map(|pattern| pattern.find_iter(text)) {
        if lines.len() == MAX_FAILING_LINES {
            break;
        }
        let line = line_around(text, found.range(), AROUND_FAILURE.min(room.saturating_sub(found.len()) / 2));
        let is_new =
            lines.iter().all(|other| !other.contains(&found.start()) && text[other.clone()] != text[line.clone()]);
        if is_new && line.len() <= left {
            left -= line.len();
            lines.push(line);
        }
    }
    lines
}

fn line_around(text: &str, word: Range<usize>, reach: usize) -> Range<usize> {
    let earliest = word_start(text, word.start.saturating_sub(reach)).min(word.start);
    let latest = word_end(text, word.end + reach).max(word.end);
    let start = text[earliest..word.start].rfind('\n').map_or(earliest, |at| earliest + at + 1);
    let end = text[word.end..latest].find('\n').map_or(latest, |at| word.end + at);
    start..end
}

/// The end of the last whole word before `at`.
fn word_end(text: &str, at: usize) -> usize {
    if at >= text.len() {
        return text.len();
    }
    let at = text.floor_char_boundary(at);
    let earliest = text.ceil_char_boundary(at.saturating_sub(LONGEST_WORD));
    text[earliest..at].rfind([' ', '\n']).map_or(at, |space| earliest + space)
}

/// The start of the first whole word after `at`.
fn word_start(text: &str, at: usize) -> usize {
    if at == 0 {
        return 0;
    }
    let at = text.ceil_char_boundary(at);
    let latest = text.floor_char_boundary(at + LONGEST_WORD);
    text[at..latest].find([' ', '\n']).map_or(at, |space| at + space + 1)
}

#[cfg(test)]
mod tests {
    use super::excerpt;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[test]
    fn the_failing_line_stays_wherever_it_stands() {
        let chatter = "compiling one more crate\n".repeat(200);
        let failing = "open /srv/cache/index: Read-only file system";
        let shown = excerpt(&format!("exit code 1\n{chatter}0 errors so far\n{failing}\n{chatter}done"), 300);
        assert!(shown.lines().any(|line| line == failing), "{shown}");
        assert!(shown.starts_with("exit code 1\n") && shown.ends_with("\ndone"), "{shown}");
    }

    #[test]
    fn one_long_line_keeps_its_failing_words_and_is_cut_between_words() {
        let padding = "alpha ".repeat(100);
        let shown = excerpt(&format!("{padding}the write was denied by policy {padding}omega"), 200);
        assert!(shown.contains("the write was denied by policy"), "{shown}");
        let is_whole = |word: &str| "alpha the write was denied by policy omega …".split(' ').any(|own| own == word);
        assert!(shown.split(' ').all(is_whole), "{shown}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(17), ..ProptestConfig::default() })]
        #[test]
        fn the_limit_holds(text in "(é|語|a| |\n|error|denied){0,300}", limit in 10..400_usize) {
            prop_assert!(excerpt(&text, limit).chars().count() <= limit);
        }
    }
}
