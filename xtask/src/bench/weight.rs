//! What each library adds to a program: the same driver, built from nothing on each.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;
use std::time::Instant;

use super::{COMPARISON, PEERS, release};
use crate::Result;
use crate::process::{cargo, succeed, target_folder};

struct Program {
    manifest: String,
    package: String,
    name: String,
}

pub fn run() -> Result {
    let ours =
        Program { manifest: "Cargo.toml".into(), package: "bowline-bench".into(), name: "bowline-driver".into() };
    let peers = PEERS.map(|peer| Program {
        manifest: format!("{COMPARISON}/drivers/Cargo.toml"),
        package: format!("{peer}-driver"),
        name: format!("{peer}-driver"),
    });
    for program in [ours].iter().chain(&peers) {
        let (crates, (seconds, megabytes)) = (program.crates()?, program.build()?);
        println!("{}: {crates} crates, built in {seconds:.0} s, {megabytes:.2} MB stripped", program.name);
    }
    Ok(())
}

impl Program {
    fn selection(&self) -> [&str; 4] {
        ["--manifest-path", &self.manifest, "--package", &self.package]
    }

    /// The crates that a build compiles, the program and build dependencies included.
    fn crates(&self) -> Result<usize> {
        let tree = ["tree", "--locked", "--edges", "normal,build", "--prefix", "none"];
        let output = cargo().args(tree).args(self.selection()).output()?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        let lines = String::from_utf8(output.stdout)?;
        Ok(lines.lines().filter_map(|line| line.split(" (").next()).collect::<BTreeSet<_>>().len())
    }

    /// The seconds that a clean build takes once its sources are fetched, and the megabytes of the stripped program.
    fn build(&self) -> Result<(f64, f64)> {
        succeed(cargo().args(["fetch", "--quiet", "--locked", "--manifest-path", &self.manifest]))?;
        let target = target_folder().join("weight");
        if target.exists() {
            fs::remove_dir_all(&target)?;
        }
        let started = Instant::now();
        succeed(release().args(self.selection()).args(["--quiet", "--bin", &self.name, "--target-dir"]).arg(&target))?;
        let seconds = started.elapsed().as_secs_f64();
        let program = target.join("release").join(&self.name);
        succeed(Command::new("strip").arg(&program))?;
        Ok((seconds, fs::metadata(program)?.len() as f64 / 1e6))
    }
}
