//! A Node or Python that is new enough and works inside a world, which has the machine's `/usr` and no home.

use super::store::{Built, Entry, Label};
use super::tool::Tools;
use super::{OnFile, RUNTIME_DIR, manifest};
use crate::base::error::{Error, Result};
use crate::base::machine::System;
use crate::base::package::Minimum;
use semver::Version;
use serde::{Deserialize, Serialize};
use std::fs;
use std::path::{Path, PathBuf};

pub struct Language {
    pub name: &'static str,
    command: &'static str,
    conda_package: &'static str,
    /// Arguments that make it print a [`Report`].
    report: &'static [&'static str],
}

pub const NODE: Language = Language {
    name: "node",
    command: "node",
    conda_package: "nodejs",
    report: &[
        "-p",
        "JSON.stringify({version: process.versions.node, program: process.execPath, \
         maps: fs.readFileSync('/proc/self/maps', 'utf8')})",
    ],
};

pub const PYTHON: Language = Language {
    name: "python",
    command: "python3",
    conda_package: "python",
    report: &[
        "-IBc",
        "import ctypes, json, os, sqlite3, ssl, sys, zlib\n\
         print(json.dumps({'version': '%d.%d.%d' % sys.version_info[:3], 'maps': open('/proc/self/maps').read(), \
         'program': os.path.realpath(getattr(sys, '_base_executable', sys.executable)), \
         'library': os.path.realpath(os.path.dirname(os.__file__))}))",
    ],
};

/// What a running interpreter says of itself.
#[derive(Deserialize)]
struct Report {
    version: Version,
    program: PathBuf,
    /// The standard library, where that is a directory.
    library: Option<PathBuf>,
    maps: String,
}

impl Report {
    /// Whether all that it has loaded lies in the system's directories or in `tree`.
    fn needs_only(&self, tree: &Path) -> bool {
        let mapped = self.maps.lines().filter_map(|line| line.find('/').map(|start| Path::new(&line[start..])));
        let code = mapped.filter(|path| path.to_string_lossy().contains(".so") && path.exists());
        code.chain([self.program.as_path()]).chain(self.library.as_deref()).all(|path| {
            path.starts_with(tree) || ["/usr", "/lib", "/lib64"].iter().any(|system| path.starts_with(system))
        })
    }
}

#[derive(Deserialize, Serialize)]
pub struct Facts {
    version: Version,
    /// Relative to the entry's tree, or absolute for the system's own.
    program: PathBuf,
    /// It finds its shared library only through `LD_LIBRARY_PATH`.
    library_path: bool,
}

pub struct Runtime(pub Entry<Facts>);

impl Runtime {
    /// Such as "3.12".
    pub fn series(&self) -> String {
        format!("{}.{}", self.0.facts.version.major, self.0.facts.version.minor)
    }

    pub fn outside_program(&self) -> PathBuf {
        self.0.tree.join(&self.0.facts.program)
    }

    pub fn inside_program(&self) -> PathBuf {
        Path::new(RUNTIME_DIR).join(&self.0.facts.program)
    }

    pub fn outside_env(&self) -> Option<(&str, PathBuf)> {
        self.0.facts.library_path.then(|| ("LD_LIBRARY_PATH", self.0.tree.join("lib")))
    }

    pub fn inside_env(&self) -> Option<(String, String)> {
        self.0.facts.library_path.then(|| ("LD_LIBRARY_PATH".to_owned(), format!("{RUNTIME_DIR}/lib")))
    }

    pub fn mount(&self) -> Option<(PathBuf, PathBuf)> {
        self.0.facts.program.is_relative().then(|| (self.0.tree.clone(), RUNTIME_DIR.into()))
    }
}

/// Takes the system's interpreter, else a copy of the user's, else conda-forge's. A copy, unlike a mount of the user's
/// directory, is readable by anyone and brings none of their packages or settings into the world.
pub fn provide(tools: Tools, language: &Language, minimum: &Minimum, tree: &Path) -> Result<Built<Facts>> {
    let built = |version: Version, program: PathBuf, library_path, origin: String| Built {
        label: Label {
            name: language.name.to_owned(),
            version: version.to_string(),
            notes: vec![format!("for hosts that need {minimum} or later; {origin}")],
        },
        describes: program.is_absolute().then(|| program.clone()),
        facts: Facts { version, program, library_path },
    };
    let mut reports: Vec<Report> = Vec::new();
    let mut rejected = Vec::new();
    for program in tools.environment.find(language.command) {
        match report(tools, language, &program, None) {
            Ok(report) if reports.iter().any(|known| known.program == report.program) => {}
            Ok(report) => reports.push(report),
            Err(_) => rejected.push(format!("{} does not work", program.display())),
        }
    }
    let (usable, old): (Vec<_>, Vec<_>) = reports.into_iter().partition(|report| report.version >= minimum.0);
    rejected.extend(old.iter().map(|report| format!("{} is {}", report.program.display(), report.version)));

    if let Some(system) = usable.iter().find(|report| report.needs_only(tree)) {
        fs::create_dir(tree).on("create", tree)?;
        let origin = format!("uses {}", system.program.display());
        return Ok(built(system.version.clone(), system.program.clone(), false, origin));
    }
    let program = Path::new("bin").join(language.command);
    for original in usable {
        let library_path = copy(&original, tree, &program)?;
        let copied = report(tools, language, &tree.join(&program), library_path.then(|| tree.join("lib")));
        if copied.is_ok_and(|copied| copied.needs_only(tree)) {
            return Ok(built(original.version, program, library_path, "copied from the one on PATH".to_owned()));
        }
        fs::remove_dir_all(tree).on("remove", tree)?;
        rejected.push(format!("{} needs libraries outside /usr", original.program.display()));
    }

    let found = if rejected.is_empty() { format!("no {} is on PATH", language.command) } else { rejected.join(", ") };
    let need = format!("it needs {} {minimum} or later, but {found}", language.name);
    if let Some(cause) = System::here().without_glibc() {
        let command = language.command;
        return Err(Error::unable(format!(
            "{need}; put a newer {command} under /usr. conda-forge's needs glibc, but {cause}"
        )));
    }
    let Some(micromamba) = tools.environment.find("micromamba").into_iter().next() else {
        return Err(Error::unable(format!(
            "{need}; put a newer {} on PATH, or install micromamba, through which sandproof gets one from conda-forge",
            language.command
        )));
    };
    from_conda_forge(tools, &micromamba, language, minimum, tree)
        .and_then(|()| report(tools, language, &tree.join(&program), None))
        .map(|report| built(report.version, program, false, "from conda-forge".to_owned()))
        .map_err(|error| Error::unable(format!("{need}, and conda-forge gave none: {error}")))
}

fn report(tools: Tools, language: &Language, program: &Path, library_path: Option<PathBuf>) -> Result<Report> {
    let mut command = tools.command(program)?;
    command.env_remove("LD_LIBRARY_PATH").env_remove("LD_PRELOAD").env_remove("NODE_OPTIONS");
    command.envs(library_path.map(|path| ("LD_LIBRARY_PATH", path))).args(language.report);
    let printed = tools.run(&mut command)?.or_fail(language.command, "it does not start")?;
    serde_json::from_str(&printed).map_err(|error| Error::unable(format!("{}: {error}", program.display())))
}

/// Copies the program and its standard library. Tells whether a shared library came along.
fn copy(original: &Report, tree: &Path, program: &Path) -> Result<bool> {
    let mut files = vec![(original.program.clone(), tree.join(program))];
    let mut shared = false;
    if let Some(library) = &original.library {
        let lib = library.parent().unwrap_or(library);
        for (name, _) in manifest::walk(lib).on("read", lib)? {
            let source = lib.join(&name);
            let is_shared = name.to_str().is_some_and(|name| name.starts_with("libpython") && name.contains(".so."));
            let standard = source.strip_prefix(library).is_ok_and(|name| {
                !["site-packages", "test"].iter().any(|left_out| name.starts_with(left_out))
                    && name.extension().is_none_or(|extension| extension != "a")
            });
            if (is_shared || standard) && source.is_file() {
                shared |= is_shared;
                files.push((source, tree.join("lib").join(name)));
            }
        }
    }
    for (source, copy) in files {
        let copied = fs::create_dir_all(copy.parent().unwrap_or(tree)).and_then(|()| fs::copy(&source, &copy));
        // Python's compiled files are valid only beside sources of the same age.
        let dated = copied.and_then(|_| fs::File::open(&copy)?.set_modified(source.metadata()?.modified()?));
        dated.on("copy", &source)?;
    }
    Ok(shared)
}

fn from_conda_forge(
    tools: Tools,
    micromamba: &Path,
    language: &Language,
    minimum: &Minimum,
    tree: &Path,
) -> Result<()> {
    // The oldest series that will do is the one that the host's makers surely test. Python's series has two numbers.
    let Version { major, minor, .. } = minimum.0;
    let next = if language.name == PYTHON.name { format!("{major}.{}", minor + 1) } else { (major + 1).to_string() };
    let mut command = tools.command(micromamba)?;
    // micromamba lists each environment in the home, so it gets another one, and the user's settings by name.
    let home = tools.environment.get("HOME").map(Path::new);
    for (variable, name) in [("CONDARC", ".condarc"), ("MAMBARC", ".mambarc")] {
        let settings = home.map(|home| home.join(name)).filter(|path| path.is_file());
        command.envs(settings.filter(|_| tools.environment.get(variable).is_none()).map(|path| (variable, path)));
    }
    command.env("HOME", tools.scratch("home")?).env("MAMBA_ROOT_PREFIX", tools.scratch("mamba")?);
    command.env("CONDA_PKGS_DIRS", tools.scratch("mamba/pkgs")?);
    command.args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"]).arg(tree);
    command.arg(format!("{}>={minimum},<{next}", language.conda_package));
    tools.run(&mut command)?.or_fail("micromamba", "check that it reaches conda-forge")?;
    for unused in ["conda-meta", "include", "man", "share/doc", "share/man", "share/terminfo", "lib/node_modules"] {
        let _ = fs::remove_dir_all(tree.join(unused));
    }
    // `bin` may go on a world's PATH, where its other programs would hide the system's.
    let bin = tree.join("bin");
    for program in fs::read_dir(&bin).on("read", &bin)?.flatten() {
        if !program.file_name().to_string_lossy().starts_with(language.name) {
            fs::remove_file(program.path()).on("remove", &program.path())?;
        }
    }
    Ok(())
}
