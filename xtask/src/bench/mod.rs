//! `cargo xtask bench`: the comparison with other libraries, our own benchmarks, and the weight of each library.

mod chart;
mod report;
mod weight;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Result;
use crate::process::{cargo, require, succeed, target_folder};

const COMPARISON: &str = "crates/bowline-bench/comparison";
const PEERS: [&str; 3] = ["yoagent", "rig", "genai"];

#[derive(clap::Args)]
pub struct Args {
    /// Whom to compare: bowline, yoagent, rig, genai or floor, or NAME=PATH for a driver that is built already.
    #[arg(value_name = "DRIVER", default_values = ["bowline", "yoagent", "rig", "genai", "floor"])]
    drivers: Vec<String>,
    /// Put the figures into the page and chart in FOLDER.
    #[arg(long, value_name = "FOLDER", num_args = 0..=1, require_equals = true, default_missing_value = "docs")]
    write: Option<PathBuf>,
    /// Run nothing, and take the figures from the JSON of an earlier run.
    #[arg(long, value_name = "FILE", requires = "write", conflicts_with_all = ["drivers", "options"])]
    from: Option<PathBuf>,
    /// Run our own benchmarks instead: all, or those whose names contain one of the words.
    #[arg(long, value_name = "WORD", num_args = 0.., exclusive = true)]
    own: Option<Vec<String>>,
    /// Measure each library's crates, clean build and stripped size instead.
    #[arg(long, exclusive = true)]
    weight: bool,
    /// For the runner: --quick, --only 'stream*', --seed 7, --runs 3, --instructions, --one-root.
    #[arg(last = true)]
    options: Vec<String>,
}

pub fn run(args: &Args) -> Result {
    if let Some(words) = &args.own {
        return own(words);
    } else if args.weight {
        return weight::run();
    }
    let figures = match &args.from {
        Some(file) => file.clone(),
        None => compare(args)?,
    };
    // An absolute folder replaces the root.
    args.write.as_ref().map_or(Ok(()), |folder| report::write(&figures, &crate::workspace_root().join(folder)))
}

fn own(words: &[String]) -> Result {
    let packages = ["--package", "bowline-bench", "--package", "bowline-cli", "--features", "bowline-bench/own"];
    succeed(release().args(packages).args(["--bin", "bowline-bench", "--bin", "bowline"]))?;
    succeed(Command::new(target_folder().join("release/bowline-bench")).args(words))
}

/// Returns the file with every figure.
fn compare(args: &Args) -> Result<PathBuf> {
    require("python3", &["-c", "import sys; sys.exit(sys.version_info < (3, 9))"], "Python 3.9 or later")?;
    let drivers = args.drivers.iter().map(|driver| Driver::parse(driver)).collect::<Result<Vec<_>>>()?;
    let mut runner = Command::new("python3");
    runner.arg(crate::workspace_root().join(COMPARISON).join("run.py"));
    for driver in drivers {
        runner.arg(driver.build()?);
    }
    let figures = target_folder().join("comparison/figures.json");
    runner.arg("--server").arg(build_outside("server", "scripted-server")?);
    succeed(runner.args(&args.options).arg("--json").arg(&figures))?;
    println!("Every figure is in {}.", figures.display());
    Ok(figures)
}

enum Driver<'a> {
    Built(&'a str),
    Bowline,
    Outside { name: &'a str, package: String },
}

impl<'a> Driver<'a> {
    fn parse(given: &'a str) -> Result<Self> {
        match given.split_once('=') {
            Some((_, path)) if Path::new(path).is_file() => Ok(Self::Built(given)),
            Some((name, path)) => Err(format!("the driver {name} is not at {path}").into()),
            None if given == "bowline" => Ok(Self::Bowline),
            None if given == "floor" => Ok(Self::Outside { name: given, package: given.into() }),
            None if PEERS.contains(&given) => Ok(Self::Outside { name: given, package: format!("{given}-driver") }),
            None => Err(format!("{given:?} is none of bowline, {}, floor or NAME=PATH", PEERS.join(", ")).into()),
        }
    }

    /// Returns NAME=PATH.
    fn build(self) -> Result<String> {
        Ok(match self {
            Self::Built(pair) => pair.into(),
            Self::Bowline => format!("bowline={}", build_ours("bowline-driver")?.display()),
            Self::Outside { name, package } => {
                format!("{name}={}", build_outside("drivers", &package)?.join(&package).display())
            }
        })
    }
}

fn release() -> Command {
    let mut cargo = cargo();
    cargo.args(["build", "--release", "--locked"]);
    cargo
}

/// Builds a program of `bowline-bench`, and returns its path.
fn build_ours(program: &str) -> Result<PathBuf> {
    succeed(release().args(["--package", "bowline-bench", "--bin", program]))?;
    Ok(target_folder().join("release").join(program))
}

/// Builds one package at a time, so that no peer gets crate features that another asked for. Returns its folder.
fn build_outside(workspace: &str, package: &str) -> Result<PathBuf> {
    let (manifest, target) = (format!("{COMPARISON}/{workspace}/Cargo.toml"), target_folder().join("comparison"));
    fs::create_dir_all(&target)?;
    succeed(release().args(["--manifest-path", &manifest, "--package", package, "--target-dir"]).arg(&target))?;
    Ok(target.join("release"))
}
