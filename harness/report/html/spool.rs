//! Runs set down in a temporary file, with what the page needs of each before and after its cells.

use crate::base::error::{Error, Result};
use crate::evidence::{Cell, Run};
use crate::report::about::{self, Standing};
use crate::report::answers::{self, Reply};
use crate::report::summary::{self, Remark};
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

pub struct Spool {
    file: File,
    heads: Vec<Head>,
}

pub struct Head {
    /// Without its cells.
    pub run: Run,
    pub standing: Standing,
    pub outcome: String,
    pub has_fault: bool,
    pub tally: String,
    pub shown_cells: usize,
    pub replies: Vec<Reply>,
    pub remarks: Vec<Remark>,
    bytes: Range<u64>,
}

impl Spool {
    pub fn new() -> Result<Self> {
        Ok(Self { file: tempfile::tempfile().map_err(failed)?, heads: Vec::new() })
    }

    pub fn add(&mut self, run: &Run) -> Result<()> {
        let json = serde_json::to_vec(&run.cells).expect("plain data");
        self.file.write_all(&json).map_err(failed)?;
        let start = self.heads.last().map_or(0, |head| head.bytes.end);
        self.heads.push(Head {
            run: Run { cells: Vec::new(), left_out: Vec::new(), ..run.clone() },
            standing: Standing::of(run),
            outcome: about::outcome(run),
            has_fault: run.cause().is_some(),
            tally: summary::tally(run.all_cells()),
            shown_cells: run.cells.len(),
            replies: answers::all(run).into_iter().map(|answer| answer.reply).collect(),
            remarks: summary::all_remarks(run),
            bytes: start..start + json.len() as u64,
        });
        Ok(())
    }

    pub fn heads(&self) -> &[Head] {
        &self.heads
    }

    /// With the cells that are shown. For its outcome, ask its head.
    pub fn run(&self, position: usize) -> io::Result<Run> {
        let Head { run, bytes, .. } = &self.heads[position];
        let mut json = vec![0; usize::try_from(bytes.end - bytes.start).map_err(io::Error::other)?];
        self.file.read_exact_at(&mut json, bytes.start)?;
        let cells: Vec<Cell> = serde_json::from_slice(&json)?;
        Ok(Run { cells, ..run.clone() })
    }
}

pub fn failed(error: io::Error) -> Error {
    Error::unable(format!("cannot use a temporary file in {}: {error}", std::env::temp_dir().display()))
}
