//! Parsing a `results.json` run by run, so that a reader need not hold them all.

use super::{FORMAT, Results, Run};
use crate::base::error::{Error, Result};
use crate::base::text::clip;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use std::fmt;
use std::io::{BufReader, Read};
use std::path::Path;

/// Hands each run to `visit`, and gives the rest. `path` names the file in errors.
pub fn each_run<R: Read>(open: impl Fn() -> Result<R>, path: &Path, visit: &mut dyn FnMut(Run)) -> Result<Results> {
    #[derive(Deserialize)]
    struct Header {
        format: u64,
    }
    let mut json = serde_json::Deserializer::from_reader(text(open()?));
    let parsed = json.deserialize_map(File(Runs(visit))).and_then(|results| json.end().map(|()| results));
    // A newer format need not fit our types, and its number is the better explanation.
    let format = match &parsed {
        Ok(results) => Some(u64::from(results.format)),
        Err(_) => serde_json::from_reader::<_, Header>(text(open()?)).ok().map(|header| header.format),
    };
    let problem = match (format, parsed) {
        (Some(0), _) => "has format 0, which no sandproof writes".to_owned(),
        (Some(format), _) if format > u64::from(FORMAT) => {
            format!("has format {format}, and this sandproof reads up to {FORMAT}; upgrade sandproof")
        }
        (_, Ok(results)) => return Ok(results),
        (_, Err(error)) if error.is_eof() => format!("is truncated: {error}"),
        (_, Err(error)) => format!("is not sandproof evidence: {}", clip(&error.to_string(), 400)),
    };
    Err(Error::usage(format!("{} {problem}", path.display())))
}

pub fn whole(bytes: &[u8], path: &Path) -> Result<Results> {
    let mut runs = Vec::new();
    let rest = each_run(|| Ok(bytes), path, &mut |run| runs.push(run))?;
    Ok(Results { runs, ..rest })
}

fn text(bytes: impl Read) -> impl Read {
    BufReader::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(bytes))
}

struct File<'a>(Runs<'a>);

struct Runs<'a>(&'a mut dyn FnMut(Run));

impl<'de> Visitor<'de> for File<'_> {
    type Value = Results;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object with `format` and `runs`")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> std::result::Result<Results, A::Error> {
        let mut results = Results { format: 0, sandproof: String::new(), pending: 0, runs: Vec::new() };
        let mut keys = Vec::new();
        while let Some(key) = fields.next_key::<String>()? {
            match key.as_str() {
                _ if keys.contains(&key) => return Err(de::Error::custom(format!("duplicate field `{key}`"))),
                "format" => results.format = fields.next_value()?,
                "sandproof" => results.sandproof = fields.next_value()?,
                "pending" => results.pending = fields.next_value()?,
                "runs" => fields.next_value_seed(&mut self.0)?,
                _ => {
                    fields.next_value::<IgnoredAny>()?;
                    continue;
                }
            }
            keys.push(key);
        }
        match ["format", "runs"].into_iter().find(|needed| keys.iter().all(|key| key != needed)) {
            Some(missing) => Err(de::Error::missing_field(missing)),
            None => Ok(results),
        }
    }
}

impl<'de> DeserializeSeed<'de> for &mut Runs<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> std::result::Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for &mut Runs<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list of runs")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut runs: A) -> std::result::Result<(), A::Error> {
        while let Some(run) = runs.next_element()? {
            self.0(run);
        }
        Ok(())
    }
}
