//! Messages as they can be compared between runs.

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
            r"(?:127\.0\.0\.1|localhost):\d+",                               // listeners
            r"(?i:chunk id: )[0-9a-f]+",                                     // output ids
            r"\btmp\.[0-9A-Za-z]{6,10}\b|\.tmp[0-9A-Za-z]{6}\b|\btmp_obj_\w{6}\b|\.tmp\.\d+\.\w+", // temporary names
            r"/sed[0-9A-Za-z]{6}\b|/(?:tmp|pymp-|sem\.mp-)[0-9a-z_]{8}\b",   // those of sed and Python
        ];
        Regex::new(&format!("(?-u){}", patterns.join("|"))).expect("valid")
    });
    VOLATILE.replace_all(message, "#")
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
