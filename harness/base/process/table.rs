//! Processes, as `/proc` shows them.

pub struct Process {
    pub pid: i32,
    pub argv: Vec<String>,
}

/// The ids of all processes but our own.
pub fn others() -> Vec<i32> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok());
    pids.filter(|pid| pid.cast_unsigned() != std::process::id()).collect()
}

/// The state letter and the parent's id.
pub fn status(pid: i32) -> Option<(char, i32)> {
    let stat = crate::base::files::read(format!("/proc/{pid}/stat"))?;
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    Some((fields.next()?.chars().next()?, fields.next()?.parse().ok()?))
}

pub fn is_alive(pid: i32) -> bool {
    status(pid).is_some_and(|(state, _)| !matches!(state, 'Z' | 'X'))
}

pub fn describe(pid: i32) -> Process {
    let line = crate::base::files::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    Process { pid, argv: line.split_terminator('\0').map(str::to_owned).collect() }
}

pub fn alive() -> Vec<Process> {
    others().into_iter().filter(|pid| is_alive(*pid)).map(describe).collect()
}
