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

/// The process, its parent, and so on up to the first, which is left out.
pub fn lineage(pid: i32) -> impl Iterator<Item = i32> {
    std::iter::successors(Some(pid), |pid| Some(status(*pid)?.1)).take_while(|pid| *pid > 1)
}

/// A process that has the TCP socket with this local port.
pub fn owner_of_port(port: u16) -> Option<i32> {
    let tables: String = ["/proc/net/tcp", "/proc/net/tcp6"].iter().filter_map(crate::base::files::read).collect();
    let rows = tables.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
    let own = rows.filter(|row| row.get(1).is_some_and(|address| address.ends_with(&format!(":{port:04X}"))));
    let links: Vec<String> = own.filter_map(|row| Some(format!("socket:[{}]", row.get(9)?))).collect();
    let has_it = |pid: &i32| {
        let descriptors = std::fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        let mut targets = descriptors.filter_map(|descriptor| descriptor.path().read_link().ok());
        targets.any(|target| links.iter().any(|link| target.as_os_str() == link.as_str()))
    };
    others().into_iter().find(has_it)
}

/// Whether it is at work or sleeps for a set time, and so needs no input to go on.
pub fn goes_on_by_itself(pid: i32) -> bool {
    let waits_in = crate::base::files::read(format!("/proc/{pid}/wchan")).unwrap_or_default();
    status(pid).is_some_and(|(state, _)| matches!(state, 'R' | 'D')) || waits_in.contains("nanosleep")
}
